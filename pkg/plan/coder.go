package plan

import (
	"errors"
	"reflect"

	"github.com/mayfly/mayfly/pkg/codec"
)

// Coder turns the record in a pair of slots into a key and a payload, and back.
// A keyed Coder gives the key's ordered encoding. Where that loses something,
// such as the sign of a zero, the payload starts with the key as a record. An
// unkeyed Coder always puts it there, and gives no key.
type Coder struct {
	ordered    *codec.Key  // nil if unkeyed
	key, value *codec.Slot // key is nil if the payload has none
	payload    []byte
}

// NewCoder binds a stream's slots, whose types the plan has checked.
func NewCoder(s Stream, keyed bool) *Coder {
	c := &Coder{value: Bind(s.Value)}
	if keyed {
		c.ordered = BindKey(s.Key)
	}
	if s.Key != nil && (!keyed || !c.ordered.Exact()) {
		c.key = Bind(s.Key)
	}
	return c
}

// NewSlot returns a pointer to a new variable of the type, or nil for no type.
func NewSlot(t reflect.Type) any {
	if t == nil {
		return nil
	}
	return reflect.New(t).Interface()
}

// Bind is codec.Bind for a type that the plan has checked.
func Bind(slot any) *codec.Slot { return checked(codec.Bind(slot)) }

// BindKey is codec.BindKey for a type that the plan has checked.
func BindKey(slot any) *codec.Key { return checked(codec.BindKey(slot)) }

func checked[T any](v T, err error) T {
	if err != nil {
		panic(Fatal(err))
	}
	return v
}

// Encode returns bytes that are valid until its next call.
func (c *Coder) Encode() (key, payload []byte) {
	payload = c.payload[:0]
	if c.key != nil {
		payload = c.key.Append(payload)
	}
	if payload = c.value.Append(payload); cap(payload) != cap(c.payload) {
		c.payload = payload
	}
	if c.ordered != nil {
		key = c.ordered.Bytes()
	}
	return key, payload
}

// Decode fills both slots. Their strings are views into the arguments.
func (c *Coder) Decode(key, payload []byte) error {
	if c.ordered != nil && c.key == nil {
		if err := c.ordered.Decode(key); err != nil {
			return err
		}
	}
	return c.DecodePayload(payload)
}

// DecodeKey fills the key's slot alone, for a keyed Coder.
func (c *Coder) DecodeKey(key, payload []byte) error {
	if c.key == nil {
		return c.ordered.Decode(key)
	}
	_, err := c.key.Decode(payload)
	return err
}

// DecodePayload is Decode for when the key's slot holds an equal key already.
func (c *Coder) DecodePayload(payload []byte) (err error) {
	if c.key != nil {
		if payload, err = c.key.Decode(payload); err != nil {
			return err
		}
	}
	if payload, err = c.value.Decode(payload); err == nil && len(payload) > 0 {
		return errors.New("a record is longer than its type")
	}
	return err
}
