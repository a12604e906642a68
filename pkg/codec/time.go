package codec

import (
	"encoding/binary"
	"strings"
	"time"
	_ "time/tzdata" // A zone must mean the same on an executor that has no zone files.
)

// A time is its seconds, then its nanoseconds and the kind of its zone in one
// varint, then the zone unless that is UTC. The monotonic reading is dropped.
const (
	zoneUTC   = iota
	zoneFixed // a name and an offset
	zoneNamed // a location with rules, and the offset that they gave
	zoneLocal // the writer's time.Local, and the offset that it gave

	zoneBits = 2
	maxZones = 1024 // locations that a decoder remembers
)

type zone struct {
	kind   uint64
	name   string
	offset int
}

func appendTime(dst []byte, t time.Time) []byte {
	dst = binary.AppendUvarint(dst, zigzag(t.Unix()))
	nanos, loc := uint64(t.Nanosecond())<<zoneBits, t.Location()
	if loc == time.UTC {
		return binary.AppendUvarint(dst, nanos)
	}
	name, offset := t.Zone()
	kind := uint64(zoneFixed)
	if loc == time.Local {
		kind = zoneLocal
	} else if start, end := t.ZoneBounds(); !start.IsZero() || !end.IsZero() || loc.String() != name {
		kind, name = zoneNamed, loc.String()
	}
	dst = binary.AppendUvarint(dst, nanos|kind)
	return appendString(binary.AppendUvarint(dst, zigzag(int64(offset))), name)
}

// decodeTime keeps the instant and the clock reading. Where this machine's idea
// of the zone gives another offset than the writer's did, the offset wins.
func (d *decoder) decodeTime(src []byte, at int, out *time.Time) int {
	seconds, at := uvarint(src, at)
	u, at := uvarint(src, at)
	nanos, kind := u>>zoneBits, u&(1<<zoneBits-1)
	if at < 0 || nanos >= 1e9 {
		return -1
	}
	t := time.Unix(unzigzag(seconds), int64(nanos))
	if kind == zoneUTC {
		*out = t.UTC()
		return at
	}
	u, at = uvarint(src, at)
	name, at := readString(src, at)
	if at < 0 {
		return -1
	}
	z := zone{kind, name, int(unzigzag(u))}
	if kind != zoneLocal {
		t = t.In(d.location(z))
	}
	if _, offset := t.Zone(); offset != z.offset {
		z.kind = zoneFixed
		t = t.In(d.location(z))
	}
	*out = t
	return at
}

func (d *decoder) location(z zone) *time.Location {
	if loc := d.zones[z]; loc != nil {
		return loc
	}
	z.name = strings.Clone(z.name)
	loc := time.FixedZone(z.name, z.offset)
	if z.kind == zoneNamed {
		if named, err := time.LoadLocation(z.name); err == nil {
			loc = named
		}
	}
	if d.zones == nil || len(d.zones) == maxZones {
		d.zones = map[zone]*time.Location{}
	}
	d.zones[z] = loc
	return loc
}
