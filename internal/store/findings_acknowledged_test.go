package store

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/size"
)

func loss(id string, ranges schema.Ranges) schema.Finding {
	return schema.Finding{ID: id, Kind: schema.Lost, Severity: schema.Warning, State: schema.Open, Stream: orders, Ranges: ranges, FirstAt: noon, LastAt: noon}
}

// The model holds a set of eight offsets as a byte. Half of the sets end at Kafka's highest offset.
func TestAnAcknowledgementStandsUntilItsFindingGrows(t *testing.T) {
	t.Parallel()
	s, random := fresh(t), rand.New(rand.NewPCG(4, 0))
	var revised []schema.Finding
	var want, judged []string
	var standing int
	for i := range size.Pick(30, 60) {
		step := uint64(1)
		if i%2 == 0 {
			step = schema.MaxEnd / 8
		}
		set := func(bits int) (ranges schema.Ranges) {
			for bit := range uint64(8) {
				if bits&(1<<bit) != 0 {
					ranges = ranges.Append(schema.Range{Start: bit * step, End: (bit + 1) * step})
				}
			}
			return ranges
		}
		before := pick(random, 255, 1+random.IntN(255), 1+random.IntN(255))
		after := max(1, pick(random, before, before&random.IntN(256), before|1<<random.IntN(8), random.IntN(256)))
		f, note := loss(fmt.Sprint(i), set(before)), pick(random, awkwardNames...)
		must.Succeed(t, s.Acknowledge(t.Context(), f, "by "+note, note))

		f.Ranges, f.Severity = set(after), pick(random, schema.Info, schema.Warning, schema.Warning, schema.Critical)
		f.State = pick(random, schema.Open, schema.Open, schema.Open, schema.Recovered)
		revised, judged = append(revised, f), append(judged, line(f.ID, f.State, "", ""))
		if after&^before == 0 && f.Severity != schema.Critical && f.State == schema.Open {
			want, standing = append(want, line(f.ID, "acknowledged", "by "+note, note)), standing+1
		} else {
			want = append(want, judged[i])
		}
	}
	must.Succeed(t, s.SaveFindings(t.Context(), revised))
	read := func(states ...string) (rows []string) {
		found, err := s.Findings(t.Context(), Filter{States: states})
		must.Succeed(t, err)
		for _, f := range found {
			var ack schema.Acknowledgement
			if f.Acknowledgement != nil {
				ack = *f.Acknowledgement
				assert.WithinDuration(t, time.Now(), ack.At, time.Hour, f.ID)
			}
			rows = append(rows, line(f.ID, f.State, ack.By, ack.Note))
		}
		return rows
	}
	requireRows(t, read(), want)
	requireRows(t, read(EveryState...), judged)
	requireRows(t, lines(t, s, "SELECT id, state, acknowledged_by, note FROM findings"), want)
	if got := len(read("acknowledged")); got != standing || standing < len(want)/6 || len(read("open", "recovered")) != len(want)-standing {
		t.Errorf("%d findings are picked as acknowledged, want %d", got, standing)
	}
}

func TestAnAcknowledgementIsKeptAsLongAsItsFinding(t *testing.T) {
	t.Parallel()
	s := fresh(t)
	for id, age := range map[string]int{"revised": 300, "untouched": 300, "expired": 367} {
		execute(t, s, "INSERT INTO acknowledgements (id, note, acknowledged_at, updated_at) SELECT ?, 'old', now() - toIntervalDay(?) AS at, at", id, age)
	}
	must.Succeed(t, s.SaveFindings(t.Context(), []schema.Finding{loss("revised", schema.Ranges{{End: 1}})}))
	execute(t, s, "OPTIMIZE TABLE acknowledgements FINAL")
	requireRows(t, lines(t, s, "SELECT id, note, age('day', acknowledged_at, now64(9)), age('day', updated_at, now64(9)) FROM acknowledgements FINAL"),
		[]string{line("revised", "old", 300, 0), line("untouched", "old", 300, 300)})
}
