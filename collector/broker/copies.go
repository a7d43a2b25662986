package broker

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/commitaudit/commitaudit/schema"
)

// copyLog is what the watcher remembers of a place that holds dead letters or retry copies. Its streams share it.
type copyLog struct {
	// answered is set once start or deleted is known. Both outlast a failure to read them.
	answered, deleted bool
	start             uint64
	// absent counts the passes in a row that found no such place.
	absent int
}

// followCopies takes the places from the questions. Until the first come, those from before a restart stand.
func (w *Watcher) followCopies() {
	questions := w.questions.Load()
	if questions == nil {
		return
	}
	for _, s := range w.streams {
		s.places = nil
	}
	asked := map[schema.Place]bool{}
	for _, question := range *questions {
		if s := w.streams[question.Stream]; s != nil && len(question.Copies) > 0 {
			s.places = slices.Compact(slices.SortedFunc(slices.Values(slices.Concat(s.places, question.Copies)), comparePlaces))
			for _, place := range s.places {
				asked[place] = true
				w.copyLog(place)
			}
		}
	}
	if len(asked) < len(w.copies) {
		maps.DeleteFunc(w.copies, func(place schema.Place, _ *copyLog) bool { return !asked[place] })
		w.forgetLogs()
	}
}

func comparePlaces(a, b schema.Place) int {
	return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
}

// copyLog starts to remember a place if need be. Its topic is then described along with those of the streams.
func (w *Watcher) copyLog(place schema.Place) *copyLog {
	if w.copies[place] == nil {
		w.copies[place] = &copyLog{}
		w.topic(place.Topic)
	}
	return w.copies[place]
}

// readCopies calls a place deleted only at the second pass, since a broker may not yet have heard of a new topic.
func (w *Watcher) readCopies(ctx context.Context) {
	partitions := map[partition]*copyLog{}
	for place, log := range w.copies {
		d, visible := w.described[place.Topic]
		_, exists := d.leaders[place.Partition]
		switch {
		case !visible:
		case exists:
			log.absent, partitions[partition{place.Topic, place.Partition}] = 0, log
		case place.Partition == schema.AnyPartition && len(d.leaders) > 0:
			*log = copyLog{answered: true}
		default:
			log.absent++
			if log.absent > 1 {
				log.answered, log.deleted, log.start = true, true, 0
			}
		}
	}
	for p, start := range w.kafka.listOffsets(ctx, readBounds, readUncommitted, all(partitions, logStart)) {
		if log := partitions[p]; log != nil && start.found {
			*log = copyLog{answered: true, start: start.offset}
		}
	}
}

// copiesOf leaves out the places that have never been read.
func (w *Watcher) copiesOf(s *stream) []schema.CopyLog {
	var copies []schema.CopyLog
	for _, place := range s.places {
		if log := w.copies[place]; log.deleted {
			copies = append(copies, schema.CopyLog{Place: place, Deleted: true})
		} else if log.answered {
			copies = append(copies, schema.CopyLog{Place: place, LogStart: log.start, Settings: w.topics[place.Topic].settings})
		}
	}
	return copies
}

func (w *Watcher) resumeCopies(s *stream) {
	for _, told := range s.last.Copies {
		s.places = append(s.places, told.Place)
		*w.copyLog(told.Place) = copyLog{answered: true, deleted: told.Deleted, start: told.LogStart}
		if !told.Deleted {
			w.topics[told.Topic].settings = told.Settings
		}
	}
}

func sameCopies(a, b []schema.CopyLog) bool {
	return slices.EqualFunc(a, b, func(a, b schema.CopyLog) bool {
		if a.Settings != nil && b.Settings != nil && *a.Settings == *b.Settings {
			a.Settings = b.Settings
		}
		return a == b
	})
}
