package server

import (
	"context"
	"log/slog"
)

// job is work in the background that can be stopped and started again.
type job struct {
	cancel context.CancelFunc
	done   chan struct{}
}

func (j *job) started() bool { return j.cancel != nil }

func (j *job) start(ctx context.Context, work func(context.Context)) {
	ctx, j.cancel = context.WithCancel(ctx)
	j.done = make(chan struct{})
	go func() {
		defer close(j.done)
		work(ctx)
	}()
}

// stop waits for the work to end, and reports whether there was any.
func (j *job) stop() bool {
	if !j.started() {
		return false
	}
	j.cancel()
	<-j.done
	j.cancel = nil
	return true
}

// lastWarning logs a failure once for as long as it lasts.
type lastWarning struct{ failing bool }

func (w *lastWarning) warn(ctx context.Context, log *slog.Logger, message string, err error) {
	if err != nil && !w.failing && ctx.Err() == nil {
		log.Warn(message, "reason", err)
	}
	w.failing = err != nil
}
