package broker

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

const repeatAfter = 5 * time.Minute

// problems logs each sort of failure once in a while, however many passes and topics it hits.
type problems struct {
	log    *slog.Logger
	logged map[problem]time.Time
}

type problem struct {
	step string
	// code is nil for an error that is not Kafka's own.
	code *kerr.Error
}

func newProblems(log *slog.Logger) *problems { return &problems{log, map[problem]time.Time{}} }

// note reports whether there is an error.
func (p *problems) note(ctx context.Context, step string, err error, attrs ...any) bool {
	if err == nil {
		return false
	}
	code, _ := errors.AsType[*kerr.Error](err)
	key, stopping := problem{step, code}, errors.Is(ctx.Err(), context.Canceled)
	if !stopping && time.Since(p.logged[key]) >= repeatAfter {
		p.logged[key] = time.Now()
		p.log.With(attrs...).WarnContext(ctx, "cannot "+step+"; will keep trying", "error", err)
	}
	return true
}
