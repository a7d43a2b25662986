package server

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/commitaudit/commitaudit/internal/audit"
	"github.com/commitaudit/commitaudit/internal/wait"
	"github.com/commitaudit/commitaudit/schema"
)

const (
	// joinInterval is how often an analyzer shows that it is alive, and analyzerSilence how long the others wait for that.
	joinInterval    = 2 * time.Second
	analyzerSilence = 8 * time.Second
)

// process tells this process from the other analyzers.
var process = rand.Uint64()

// analyze runs the shard's analysis whenever that is this process's share.
func (sh *shard) analyze(ctx context.Context, passed func(error)) error {
	var trouble lastWarning
	for {
		err := sh.db.SetRetention(ctx, sh.config.Retention)
		if err == nil {
			break
		}
		if sh.only {
			return err
		}
		trouble.warn(ctx, sh.log, "analysis is waiting", err)
		if !wait.For(ctx, joinInterval) {
			return nil
		}
	}
	loop := &audit.Loop{
		Store: sh.db, Config: sh.config.Analysis, Log: sh.log, Published: announcer(sh.log), Passed: passed,
		Ask: func(questions []schema.Question) { sh.ask(ctx, questions) },
	}
	if sh.only {
		loop.Run(ctx)
	} else {
		sh.takeTurns(ctx, loop)
	}
	return nil
}

// takeTurns deals the shards round the live analyzers. It only spreads the load: the lock keeps two from one shard.
func (sh *shard) takeTurns(ctx context.Context, loop *audit.Loop) {
	var running job
	var trouble lastWarning
	for delay := time.Duration(0); wait.For(ctx, delay); delay = joinInterval {
		joining, cancel := context.WithTimeout(ctx, analyzerSilence)
		alive, err := sh.db.JoinAnalyzers(joining, process, analyzerSilence)
		cancel()
		trouble.warn(ctx, sh.log, "cannot reach the shard", err)
		switch ours := len(alive) == 0 || alive[sh.index%len(alive)] == process; {
		case err != nil:
			if !running.started() {
				loop.Passed(fmt.Errorf("join the analyzers: %w", err))
			}
		case ours && !running.started():
			sh.log.Info("taking the shard's analysis")
			running.start(ctx, loop.Run)
		case !ours:
			if running.stop() {
				sh.log.Info("leaving the shard's analysis to another process")
			}
			loop.Passed(nil)
		}
	}
	running.stop()
	leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), joinInterval)
	defer cancel()
	_ = sh.db.LeaveAnalyzers(leaving, process) // Otherwise the others wait out the silence.
}

// announcer logs a finding when it appears and when its state changes, not each time it grows.
func announcer(log *slog.Logger) func([]schema.Finding) {
	open := map[string]bool{}
	return func(findings []schema.Finding) {
		for _, f := range findings {
			if !open[f.ID] || f.State != schema.Open {
				open[f.ID] = true
				if f.State != schema.Open {
					delete(open, f.ID)
				}
				log.Info("finding", "id", f.ID, "kind", f.Kind, "severity", f.Severity, "state", f.State,
					"group", f.Group, "topic", f.Topic, "partition", f.Partition, "summary", f.Summary)
			}
		}
	}
}
