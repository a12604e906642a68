// Package parquet reads and writes Apache Parquet.
//
// It takes the metadata and the harder encodings from parquet-go's subpackages,
// and moves values between pages and records itself. The library's root package
// would copy every string, convert mismatched types silently, and add protobuf
// to every job's binary, whether or not the job touches Parquet.
package parquet

import (
	"fmt"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"
)

const (
	tag   = "parquet"
	magic = "PAR1"
	// maxDepth bounds nesting, so that levels fit a byte.
	maxDepth = 100
)

// node is an element of a file's schema.
type node struct {
	*format.SchemaElement
	path     string
	children []*node
	// def and rep count the optional or repeated, and the repeated, nodes from
	// the root down to and including this one.
	def, rep uint8
	leaf     int // its place among the leaves, and so among a row group's chunks
}

// parseSchema rebuilds the tree that the footer lists depth first.
func parseSchema(elements []format.SchemaElement) (root *node, leaves int, err error) {
	var parse func(parent *node, depth int) *node
	parse = func(parent *node, depth int) *node {
		if len(elements) == 0 || depth > maxDepth {
			err = fmt.Errorf("its schema is cut short, or nested more than %d deep", maxDepth)
			return nil
		}
		n := &node{SchemaElement: &elements[0], leaf: leaves}
		elements = elements[1:]
		if parent != nil {
			n.placeUnder(parent)
			if n.isLeaf() {
				leaves++
			}
		}
		for i := int32(0); i < n.NumChildren.V && err == nil; i++ {
			n.children = append(n.children, parse(n, depth+1))
		}
		return n
	}
	root = parse(nil, 0)
	return root, leaves, err
}

func (n *node) placeUnder(parent *node) {
	n.path, n.def, n.rep = n.Name, parent.def, parent.rep
	if parent.path != "" {
		n.path = parent.path + "." + n.Name
	}
	if n.RepetitionType.V != format.Required {
		n.def++
	}
	if n.repeated() {
		n.rep++
	}
}

func (n *node) isLeaf() bool   { return n.Type.Valid && n.NumChildren.V == 0 }
func (n *node) repeated() bool { return n.RepetitionType.V == format.Repeated }

// width is the size of a value in the plain encoding, or zero if it varies.
func (n *node) width() int {
	switch n.Type.V {
	case format.Boolean:
		return 1 // before bit-packing
	case format.Int32, format.Float:
		return 4
	case format.Int64, format.Double:
		return 8
	case format.Int96:
		return 12
	case format.FixedLenByteArray:
		return int(n.TypeLength.V)
	default:
		return 0
	}
}

// logical gives the node's meaning, from its older annotation if need be.
func (n *node) logical() format.LogicalTypeValue {
	if n.LogicalType.Value != nil || !n.ConvertedType.Valid {
		return n.LogicalType.Value
	}
	millis, micros := format.TimeUnit{Value: &format.MilliSeconds{}}, format.TimeUnit{Value: &format.MicroSeconds{}}
	switch n.ConvertedType.V {
	case deprecated.UTF8, deprecated.Enum, deprecated.Json:
		return &format.StringType{}
	case deprecated.Map, deprecated.MapKeyValue:
		return &format.MapType{}
	case deprecated.List:
		return &format.ListType{}
	case deprecated.Decimal:
		return &format.DecimalType{Scale: n.Scale.V, Precision: n.Precision.V}
	case deprecated.Date:
		return &format.DateType{}
	case deprecated.TimeMillis:
		return &format.TimeType{IsAdjustedToUTC: true, Unit: millis}
	case deprecated.TimeMicros:
		return &format.TimeType{IsAdjustedToUTC: true, Unit: micros}
	case deprecated.TimestampMillis:
		return &format.TimestampType{IsAdjustedToUTC: true, Unit: millis}
	case deprecated.TimestampMicros:
		return &format.TimestampType{IsAdjustedToUTC: true, Unit: micros}
	case deprecated.Uint8, deprecated.Uint16, deprecated.Uint32, deprecated.Uint64:
		return &format.IntType{BitWidth: 8 << (n.ConvertedType.V - deprecated.Uint8)}
	default:
		return nil
	}
}

func (n *node) unsigned() bool {
	t, ok := n.logical().(*format.IntType)
	return ok && !t.IsSigned
}

// entries gives the repeated node under a list or a map, and nil for any other node.
func (n *node) entries() *node {
	switch n.logical().(type) {
	case *format.ListType, *format.MapType:
		if len(n.children) == 1 && n.children[0].repeated() {
			return n.children[0]
		}
	}
	return nil
}

// element gives the node that holds a list's values. In older files that is the
// repeated node itself, by the compatibility rules of the format's LogicalTypes.md.
func (n *node) element() *node {
	r := n.entries()
	if len(r.children) != 1 || r.children[0].repeated() || r.Name == "array" || r.Name == n.Name+"_tuple" {
		return r
	}
	return r.children[0]
}

// describe names the node's type for a message.
func (n *node) describe() string {
	switch logical := n.logical(); {
	case logical != nil:
		return logical.String()
	case n.isLeaf():
		return n.Type.V.String()
	}
	return "a group"
}

func corruptf(format string, args ...any) error {
	return fmt.Errorf("corrupt: "+format, args...)
}

// guarded decodes a footer or the start of a page. A size in either that points
// outside it ends in a failed bounds check, here or in parquet-go.
func guarded(decode func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = corruptf("%v", p)
		}
	}()
	return decode()
}
