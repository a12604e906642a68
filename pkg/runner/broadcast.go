package runner

import (
	"errors"
	"sync"

	"github.com/mayfly/mayfly/pkg/wire"
)

// published holds the broadcasts that this process made as a driver, whose
// builders may read them too.
var published = struct {
	sync.Mutex
	blobs map[*wire.Blob]string // the application of each
}{blobs: map[*wire.Blob]string{}}

// Publish lets Broadcast find a blob in this process, until Unpublish or the
// function that it returns, which calls release once.
func Publish(app string, blob wire.Blob, release func()) func() {
	published.Lock()
	defer published.Unlock()
	published.blobs[&blob] = app
	return sync.OnceFunc(func() {
		published.Lock()
		delete(published.blobs, &blob)
		published.Unlock()
		release()
	})
}

// Unpublish drops an application's broadcasts.
func Unpublish(app string) {
	published.Lock()
	defer published.Unlock()
	for blob, owner := range published.blobs {
		if owner == app {
			delete(published.blobs, blob)
		}
	}
}

// Broadcast returns the value of a blob that an application has pinned, decoded as a type.
func Broadcast(app string, hash wire.Hash, as any, decode func(data []byte) (any, error)) (any, error) {
	wanted := wire.Blob{Hash: hash}
	published.Lock()
	for blob, owner := range published.blobs {
		if owner == app && blob.Hash == hash {
			wanted = *blob
		}
	}
	published.Unlock()
	if found, ok := hosts.Load(app); ok {
		h := found.(*host)
		return decodeShared(h.ctx, h, wanted, as, decode)
	}
	if wanted.Data == nil {
		return nil, errors.New("the broadcast has been released, or its App is closed")
	}
	return decode(wanted.Data)
}
