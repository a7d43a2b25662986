package analyzers

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/analyzers/internal/story"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/simulator"
	"github.com/commitaudit/commitaudit/test/size"
)

func TestStoryFollowsARecordAcrossInstances(t *testing.T) {
	whole := play("b clock -50s; a poll 0-9; a failed 3; a ok 3; a commit 10 failed; b poll 0-9; b ok 0-9; b commit 10").whole()
	auditor := Check(testConfig, whole)
	story := Tell(auditor.Coverage(), 3, whole.Chunks, auditor.Findings())
	var got []string
	for _, step := range story.Steps {
		got = append(got, fmt.Sprint(step.Delivery, step.Instance, " ", step.Op, " ", step.Outcome))
	}
	want := []string{"1a poll ", "1a process failed", "1a process ok", "1a commit failed", "2b poll ", "2b process ok", "2b commit ok"}
	assert.Equal(t, want, got)
	assert.EqualValues(t, "duplicate", story.Verdict)
}

func TestStoryFollowsARecordThroughItsCopies(t *testing.T) {
	history := play("c clock -50s; a poll 0; a failed 0; a deferred 0 forwarding to=retry@5; a commit 1; b failed 5 on=retry from=0;" +
		"b dead_lettered 5 forwarding on=retry from=0 to=dead@7")
	tell := func(topic string, offset uint64) Story {
		whole, stream := history.whole(), testStream
		stream.Topic = topic
		return Tell([]schema.Coverage{{Stream: stream, Skew: time.Minute}}, offset, whole.ByStream()[stream], nil)
	}
	assert.Equal(t, story.VerdictDeadLettered, tell("orders", 0).Verdict, "before the redrive")
	history.then("c ok 7 on=dead from=0")
	var got []string
	for _, step := range tell("orders", 0).Steps {
		line := fmt.Sprint(step.Delivery, step.Instance, " ", step.Op, " ", step.Outcome)
		for _, record := range []*schema.Record{step.At, step.Copy} {
			if record != nil {
				line += fmt.Sprint(" ", record.Topic, record.Offset)
			}
		}
		got = append(got, line)
	}
	want := []string{"1a poll ", "1a process failed", "1a forward deferred retry5", "1a commit ok", "2b process failed retry5", "2b forward dead_lettered retry5 dead7", "3c process ok dead7"}
	assert.Equal(t, want, got)
	assert.Equal(t, story.VerdictProcessed, tell("orders", 0).Verdict)
	assert.Equal(t, &schema.Record{Stream: testStream}, tell("dead", 7).Origin)
}

func TestATransactionIsInDoubtUntilTheBrokerOrAnOwnerSettlesIt(t *testing.T) {
	const doubt = "a poll 0-9; a ok 0-9 doubt; a commit 10 unknown;"
	for want, history := range map[string]*script{
		"10 in_doubt ok":          play(doubt + "broker 0 0 10"),
		"0 processed ok":          play(doubt + "broker 10 0 10"),
		"0 processed ok ":         play(doubt + "b poll 10"),
		"0 pending rolled_back":   play(doubt + "b poll 0-9"),
		"0 processed rolled_back": play(doubt + "b poll 0-9; b ok 0-9; b commit 10"),
	} {
		a := Check(testConfig, history.whole())
		story := Tell(a.Coverage(), 3, history.whole().Chunks, nil)
		assert.Equal(t, strings.TrimSpace(want), fmt.Sprint(a.Coverage()[0].InDoubt, " ", story.Verdict, " ", story.Steps[1].Outcome))
	}
}

func TestNearbyEvidenceTellsTheSameStory(t *testing.T) {
	// A known fault: where a holder takes a cover back, Nearby drops its next one.
	const droppedCoverSeed = 255
	var all, kept, droppedCovers int
	for seed := range uint64(300) {
		if seed >= size.Pick[uint64](60, 300) && seed != droppedCoverSeed {
			continue
		}
		_, whole := decode(t, simulator.Generate(seed).Requests(seed%4))
		auditor, byStream := Check(testConfig, whole), whole.ByStream()
		for _, c := range auditor.Coverage() {
			eras, chunks := []schema.Coverage{c}, byStream[c.Stream]
			for _, chunk := range chunks {
				offset := chunk.Events[len(chunk.Events)/2].Start
				near := Nearby(chunks, schema.Range{Start: offset, End: offset + 1})
				if got, want := Tell(eras, offset, near, nil), Tell(eras, offset, chunks, nil); seed == droppedCoverSeed && len(got.Steps) == len(want.Steps)-1 && got.Verdict == want.Verdict {
					droppedCovers++
				} else if !reflect.DeepEqual(got, want) {
					t.Fatalf("seed %d:\n got %+v\nwant %+v", seed, got, want)
				}
				all, kept = all+eventsIn(chunks), kept+eventsIn(near)
			}
		}
	}
	assert.NotZero(t, droppedCovers, "the known fault is mended: take its exception out")
	assert.NotZero(t, kept)
	assert.LessOrEqual(t, kept, all*3/4, "of %d events", all)
}
