package wire

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/mayfly/mayfly/pkg/codec"
	"github.com/mayfly/mayfly/pkg/store"
)

// A sealed value is a payload, one of these bytes, and a checksum of both.
const (
	sealedValue  = 1 // the payload is the encoded value
	sealedParcel = 2 // the payload is a Hash, which names an object that holds the sealed value
	trailerSize  = 1 + 8
	parcelSize   = len(Hash{}) + trailerSize
)

// ErrCorrupt means that bytes are not what Seal returned.
var ErrCorrupt = errors.New("corrupt message")

// Seal encodes v with a checksum.
func Seal[T Offer | Batch | Report | Control](v T) []byte {
	payload, err := codec.Marshal(v)
	if err != nil {
		panic(err) // these types always encode
	}
	return seal(payload, sealedValue)
}

func seal(payload []byte, kind byte) []byte {
	payload = append(payload, kind)
	return binary.LittleEndian.AppendUint64(payload, xxh3.Hash(payload))
}

func parcelKey(h Hash) string { return h.String() + ".parcel" }

// Fit returns sealed as it is if it has at most limit bytes. Otherwise it
// stores it as a parcel, and returns a short reference and the parcel's key.
func Fit(ctx context.Context, s store.Store, sealed []byte, limit int) (body []byte, key string, err error) {
	if len(sealed) <= max(limit, parcelSize) {
		return sealed, "", nil
	}
	h := HashOf(sealed)
	key = parcelKey(h)
	if _, err := s.Put(ctx, key, sealed, store.Condition{}); err != nil {
		return nil, key, fmt.Errorf("storing a message of %d bytes: %w", len(sealed), err)
	}
	return seal(slices.Clone(h[:]), sealedParcel), key, nil
}

// Unseal decodes what Seal or Fit returned. If that refers to a parcel, it also
// returns the parcel's key. Strings in v may be views into body.
func Unseal[T Offer | Batch | Report | Control](ctx context.Context, s store.Store, body []byte) (v T, key string, err error) {
	payload, kind := check(body)
	if kind == sealedParcel && len(body) == parcelSize {
		key = parcelKey(Hash(payload))
		if body, err = store.Read(ctx, s, key, store.Range{}); err != nil {
			return v, key, err
		}
		payload, kind = check(body)
	}
	if kind != sealedValue {
		return v, key, ErrCorrupt
	}
	if v, err = codec.Unmarshal[T](payload); err != nil {
		return v, key, fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	return v, key, nil
}

// check returns a kind of zero if the checksum is wrong.
func check(body []byte) (payload []byte, kind byte) {
	n := len(body) - trailerSize
	if n < 0 || binary.LittleEndian.Uint64(body[n+1:]) != xxh3.Hash(body[:n+1]) {
		return nil, 0
	}
	return body[:n], body[n]
}
