package picture

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/schema"
)

func (p Picture) layer(class string) string {
	if i := slices.IndexFunc(p.Layers, func(l Layer) bool { return l.Class == class }); i >= 0 {
		return p.Layers[i].Path
	}
	return ""
}

func TestRowsTileTheOffsetsAndBarsFallOnTheirRows(t *testing.T) {
	for seed := range uint64(300) {
		dice := rand.New(rand.NewPCG(seed, 0))
		start := dice.Uint64N(schema.MaxEnd - 500)
		offsets := schema.Range{Start: start, End: start + 1 + dice.Uint64N(400)}
		var events []schema.Event
		var affected schema.Ranges
		for range 5 {
			from, at := start+dice.Uint64N(450), dice.Int64N(1<<dice.IntN(50)+1)
			events = append(events, schema.Event{Range: schema.Range{Start: from, End: from + 1 + dice.Uint64N(9)}, Op: schema.OpProcess, Began: at, Ended: at + dice.Int64N(1000)})
			affected = affected.Insert(events[len(events)-1].Range)
		}
		p := Draw(Evidence{Offsets: offsets, Affected: affected, Chunks: []schema.Chunk{{Events: events}}})
		barred := map[int]bool{}
		for bar := range strings.FieldsFuncSeq(p.layer("done"), func(r rune) bool { return r == 'z' }) {
			var x, y, width int
			if _, err := fmt.Sscanf(bar, "M%d %dh%d", &x, &y, &width); err != nil || x < p.Left || x+width > p.Right {
				t.Fatalf("seed %d: bar %s is outside %d to %d: %v", seed, bar, p.Left, p.Right, err)
			}
			barred[slices.IndexFunc(p.Rows, func(r Row) bool { return r.Y <= y && y < r.Y+p.RowHeight })] = true
		}
		next := offsets.Start
		for i, row := range p.Rows {
			var want uint64
			for offset := row.Start; offset < row.End; offset++ {
				if affected.Contains(offset) {
					want++
				}
			}
			if row.Start != next || row.Affected != want || barred[i] != (want > 0) || affected.Contains(row.Record) != (want > 0) {
				t.Fatalf("seed %d: row %+v, barred %v, has %d of %v", seed, row, barred[i], want, affected)
			}
			next = row.End
		}
		if next != offsets.End || len(p.Rows) > MaxRows {
			t.Fatalf("seed %d: %d rows end at %d of %v", seed, len(p.Rows), next, offsets)
		}
	}
}

func TestTheAxisKeepsOrderAndCutsLongWaits(t *testing.T) {
	ms, hour := int64(time.Millisecond), int64(time.Hour)
	moments := []int64{0, ms, 2 * ms, 3 * ms, 4 * ms, 5 * ms, 3 * hour, 3*hour + ms}
	a := newAxis(slices.Clone(moments), slices.Clone(moments), 60, 800)
	for i := 1; i < len(moments); i++ {
		assert.GreaterOrEqual(t, a.x(moments[i])-a.x(moments[i-1]), 20, "the room before moment %d", i)
	}
	if breaks := a.breaks(); len(breaks) != 1 || breaks[0].Text != "3h" {
		t.Errorf("breaks: %v", breaks)
	}
	assert.Empty(t, newAxis([]int64{0, ms, hour}, []int64{hour, ms, hour}, 60, 800).breaks(), "an attempt is cut")
}

func TestSizeIsBounded(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 0))
	var chunks []schema.Chunk
	for n := range 200 {
		chunk := schema.Chunk{Instance: schema.Instance{Name: fmt.Sprint(n)}}
		for range 500 {
			offset, at := dice.Uint64N(1_000_000), dice.Int64N(1e12)
			chunk.Events = append(chunk.Events, schema.Event{
				Range: schema.Range{Start: offset, End: offset + 1}, Op: schema.Op(1 + dice.IntN(3)), Outcome: schema.Outcome(dice.IntN(6)), Began: at, Ended: at,
			})
		}
		chunks = append(chunks, chunk)
	}
	p := Draw(Evidence{Offsets: schema.Range{End: 1_000_000}, Chunks: chunks})
	assert.LessOrEqual(t, len(fmt.Sprint(p)), 600_000)
	assert.Equal(t, 200, len(p.Lanes)+p.MoreInstances)
}
