package schema

import (
	"encoding/json"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// model is a set of the 64 offsets from some base, a bit for each.
type model uint64

func modelOf(base uint64, ranges ...Range) (m model) {
	for _, r := range ranges {
		for offset := r.Start; offset < r.End; offset++ {
			m |= 1 << (offset - base)
		}
	}
	return m
}

func (m model) ranges(base uint64) (set Ranges) {
	for i := range uint64(64) {
		switch {
		case m>>i&1 == 0:
		case i > 0 && m>>(i-1)&1 == 1:
			set[len(set)-1].End++
		default:
			set = append(set, Range{base + i, base + i + 1})
		}
	}
	return set
}

func TestRangesAgreeWithASetOfBits(t *testing.T) {
	for seed := range uint64(5000) {
		random := rand.New(rand.NewPCG(seed, 0))
		base := []uint64{0, 1 << 53, MaxEnd - 64}[seed%3]
		// Some are empty, and some end before they start.
		one := func() Range {
			start := random.Uint64N(65)
			return Range{base + start, base + min(max(start+random.Uint64N(14), 2)-2, 64)}
		}
		some := func() (Ranges, model) {
			ranges := make([]Range, random.IntN(9))
			for i := range ranges {
				ranges[i] = one()
			}
			m := modelOf(base, ranges...)
			return Normalize(ranges), m
		}
		a, inA := some()
		b, inB := some()
		r := one()
		inR := modelOf(base, r)

		for _, c := range []struct {
			name string
			got  Ranges
			want model
		}{
			{"union", a.Union(b), inA | inB},
			{"difference", a.Subtract(b), inA &^ inB},
			{"intersection", a.Intersect(b), inA & inB},
			{"left operand afterwards", a, inA},
			{"right operand afterwards", b, inB},
		} {
			if !slices.Equal(c.got, c.want.ranges(base)) || c.got.Len() != uint64(bits.OnesCount64(uint64(c.want))) {
				t.Fatalf("seed %d: %s is %#v, want %#v", seed, c.name, c.got, c.want.ranges(base))
			}
		}
		if a.Overlaps(r) != (inA&inR != 0) || r.Empty() != (inR == 0) || r.Len() != uint64(bits.OnesCount64(uint64(inR))) {
			t.Fatalf("seed %d: Overlaps, Empty or Len is wrong for %#v and %#v", seed, a, r)
		}
		if other := one(); modelOf(base, r.Intersect(other)) != inR&modelOf(base, other) {
			t.Fatalf("seed %d: %#v and %#v intersect in %#v", seed, r, other, r.Intersect(other))
		}
		for i := range uint64(64) {
			if a.Contains(base+i) != (inA>>i&1 == 1) || r.Contains(base+i) != (inR>>i&1 == 1) {
				t.Fatalf("seed %d: Contains(%d) is wrong for %#v or %#v", seed, base+i, a, r)
			}
		}
	}
}

func TestRangesAsText(t *testing.T) {
	for want, set := range map[string]Ranges{
		"7":                       {{7, 8}},
		"0-9223372036854775807":   {{0, MaxEnd}},
		"1-2, 4, 6-8 and 11 more": {{1, 3}, {4, 5}, {6, 9}, {10, 20}, {30, 31}},
	} {
		assert.Equal(t, want, set.String())
	}
	text, err := json.Marshal(Ranges{{MaxEnd - 1, MaxEnd}})
	require.NoError(t, err)
	assert.Equal(t, `[{"start":"9223372036854775807","end":"9223372036854775808"}]`, string(text))
}
