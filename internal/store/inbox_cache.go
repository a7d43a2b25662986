package store

import (
	"cmp"
	"slices"

	"github.com/commitaudit/commitaudit/schema"
)

const (
	// cacheBytes is the memory for the whole cache, to which each stream adds bytesPerStream.
	cacheBytes       = 16 << 20
	bytesPerStream   = 1536
	maxCachedStreams = 100_000
)

// cache keeps the highest rows of each stream, which is where nearly every join looks.
type cache struct {
	streams map[schema.Stream]*cachedStream
	bytes   int
}

// cachedStream holds every row that ends at floor or above, of all that any inbox has read.
type cachedStream struct {
	floor uint64
	rows  []*row
	bytes int
}

// start begins to cache a stream, with all that ClickHouse holds from an extent's start upwards.
func (c *cache) start(extent schema.Extent, rows []*row) {
	if old := c.streams[extent.Stream]; old != nil {
		c.bytes -= old.bytes
	}
	c.streams[extent.Stream] = &cachedStream{floor: extent.Start}
	for _, r := range rows {
		c.add(r)
	}
}

func (c *cache) add(r *row) {
	if s := c.streams[r.stream]; s != nil && r.offsets.End >= s.floor {
		s.rows, s.bytes, c.bytes = append(s.rows, r), s.bytes+r.bytes(), c.bytes+r.bytes()
	}
}

// around picks what Store.ReadExtents would read, if the cache holds it all.
func (c *cache) around(extent schema.Extent) (rows []*row, held bool) {
	s := c.streams[extent.Stream]
	if s == nil || extent.Start < s.floor {
		return nil, false
	}
	rows = schema.Select(extent, s.rows, func(r *row) schema.Outline {
		return schema.Outline{Instance: &r.instance, Offsets: r.offsets, Ops: r.ops}
	})
	var events uint32
	for _, r := range rows {
		if r.unpacked == nil && (r.offsets.Start <= extent.End || extent.AtHead) {
			events += r.events
		}
	}
	// An extent with so much left to unpack has to be split.
	return rows, events <= extentEvents || extent.Len() <= extentEvents
}

// trim cuts the largest streams, so that a busy stream does not push out the quiet ones.
func (c *cache) trim() {
	if len(c.streams) > maxCachedStreams {
		clear(c.streams)
		c.bytes = 0
	}
	budget := cacheBytes + bytesPerStream*len(c.streams)
	if c.bytes <= budget {
		return
	}
	var bySize []*cachedStream
	for _, s := range c.streams {
		bySize = append(bySize, s)
	}
	slices.SortFunc(bySize, func(a, b *cachedStream) int { return cmp.Compare(a.bytes, b.bytes) })
	c.bytes = 0
	for i, s := range bySize {
		s.cut((budget*7/8 - c.bytes) / (len(bySize) - i))
		c.bytes += s.bytes
	}
}

// cut drops the lowest rows until no more than so many bytes are left.
func (s *cachedStream) cut(bytes int) {
	if s.bytes <= bytes {
		return
	}
	slices.SortFunc(s.rows, func(a, b *row) int { return cmp.Compare(a.offsets.End, b.offsets.End) })
	dropped := 0
	for ; s.bytes > bytes; dropped++ {
		s.floor, s.bytes = s.rows[dropped].offsets.End+1, s.bytes-s.rows[dropped].bytes()
	}
	s.rows = slices.Delete(s.rows, 0, dropped)
}
