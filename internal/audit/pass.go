package audit

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/commitaudit/commitaudit/analyzers"
	"github.com/commitaudit/commitaudit/internal/rollup"
	"github.com/commitaudit/commitaudit/internal/store"
	"github.com/commitaudit/commitaudit/schema"
)

const (
	// checkpointInterval bounds the work that a crash repeats, and how old stored coverage is.
	checkpointInterval = 5 * time.Second
	// maxUnjudged bounds the events that are joined before they are judged, which also compacts the state.
	maxUnjudged = 1_000_000
)

// turn is the analysis while this process holds the lock. After an error its state is not to be trusted.
type turn struct {
	*Loop
	auditor  *analyzers.Auditor
	progress rollup.Progress
	inbox    *store.Inbox
	savedAt  time.Time
	// unjudged counts the events since the last judging, and caughtUp is set once the inbox has been empty.
	unjudged int
	caughtUp bool
	// warnAt is when to tell of an outage that goes on.
	warnAt time.Time
}

func (l *Loop) resume(ctx context.Context) (*turn, error) {
	kept, keptErr := l.Store.Retention(ctx)
	cursor, cursorErr := l.Store.Cursor(ctx)
	saved, savedErr := l.Store.Checkpoint(ctx)
	findings, findingsErr := l.Store.Findings(ctx, store.Filter{States: store.EveryState})
	now, nowErr := l.Store.Now(ctx)
	if err := cmp.Or(keptErr, cursorErr, savedErr, findingsErr, nowErr); err != nil {
		return nil, err
	}
	config := l.Config
	config.EvidenceKept, config.FindingsKept = kept.Evidence, kept.Findings
	auditor, err := analyzers.Restore(config, saved, findings, now)
	if err != nil {
		return nil, err
	}
	return &turn{Loop: l, auditor: auditor, inbox: l.Store.OpenInbox(cursor)}, nil
}

// pass reports whether more evidence is waiting.
func (t *turn) pass(ctx context.Context) (more bool, err error) {
	news, more, err := t.inbox.Read(ctx)
	if err != nil {
		return false, err
	}
	// Time is the inbox's, so that no grace runs out while its evidence waits in a backlog.
	now := t.inbox.Cursor.At
	t.noteOutage(now)
	t.progress.Observe(news)
	postponed := t.postpones(news, more)
	changed, err := t.auditor.Pass(ctx, analyzers.Pass{News: news, Source: t.inbox, Now: now, Postponed: postponed})
	if err != nil || postponed {
		return postponed, err
	}
	if err := t.Store.SaveFindings(ctx, changed); err != nil {
		return false, err
	}
	if len(changed) > 0 && t.Published != nil {
		t.Published(changed)
	}
	if t.Ask != nil {
		t.Ask(t.auditor.Questions())
	}
	// An import waits for the checkpoint after its seals.
	if len(news.Seals) > 0 || time.Since(t.savedAt) >= checkpointInterval {
		err = t.checkpoint(ctx)
	}
	return more, err
}

// postpones reports whether to read on before judging. After a restart, verdicts on part of the backlog would
// undo those already published. An import is judged whole, as check judges it.
func (t *turn) postpones(news schema.Batch, more bool) bool {
	importing := false
	for _, chunk := range news.Chunks {
		t.unjudged, importing = t.unjudged+len(chunk.Events), importing || chunk.Imported
	}
	t.unjudged, t.caughtUp = t.unjudged+len(news.Samples), t.caughtUp || !more
	if more && (importing || !t.caughtUp) && len(news.Seals) == 0 && t.unjudged < maxUnjudged {
		return true
	}
	t.unjudged = 0
	return false
}

// noteOutage holds grace back while evidence is still with its senders, or parked out of reach.
func (t *turn) noteOutage(now time.Time) {
	length := t.inbox.WithoutHeartbeat
	if t.inbox.MayLackParked {
		length = math.MaxInt64
	}
	switch outage := t.auditor.NoteUnreachable(length, now); {
	case !outage || t.warnAt.IsZero():
	case time.Now().Before(t.warnAt):
		return
	case t.inbox.MayLackParked:
		t.Log.Warn("a shard that may keep parked evidence does not answer, so no silence is judged")
	default:
		t.Log.Warn("no receiver is storing spans, so no silence is judged", "for", length.Round(time.Second))
	}
	t.warnAt = time.Now().Add(time.Minute)
}

func (t *turn) checkpoint(ctx context.Context) error {
	if err := t.Store.SaveProgress(ctx, t.progress.Take()); err != nil {
		return err
	}
	err := t.Store.SaveCheckpoint(ctx, t.auditor.Checkpoint, t.inbox.Cursor)
	t.savedAt = time.Now()
	return err
}
