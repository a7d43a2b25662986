package store

import (
	"context"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/commitaudit/commitaudit/schema"
)

// What one process tells the others is kept among the checkpoints, under kinds of its own.
const (
	savedQuestions = "questions"
	savedAnalyzer  = "analyzer"
	savedComplete  = "complete"
)

// PostQuestions replaces the questions for watchers in other processes.
func (s *Store) PostQuestions(ctx context.Context, questions []schema.Question) error {
	return s.save(ctx, savedQuestions, questions, nil)
}

// Questions returns those last posted.
func (s *Store) Questions(ctx context.Context) (questions []schema.Question, err error) {
	err = s.load(ctx, savedQuestions, &questions)
	return questions, err
}

// JoinAnalyzers offers a process for the analysis. It returns, in order, all that have done so lately.
func (s *Store) JoinAnalyzers(ctx context.Context, process uint64, lately time.Duration) (processes []uint64, err error) {
	if err := s.saveAnalyzer(ctx, process, "true"); err != nil {
		return nil, err
	}
	err = s.conn.QueryRow(ctx, "SELECT arraySort(groupArray(id)) FROM checkpoints FINAL WHERE kind = ? AND state = 'true' AND updated_at > now64(9) - ?",
		savedAnalyzer, int64(lately.Seconds())).Scan(&processes)
	return processes, err
}

// LeaveAnalyzers withdraws a process's offer.
func (s *Store) LeaveAnalyzers(ctx context.Context, process uint64) error {
	return s.saveAnalyzer(ctx, process, "false")
}

func (s *Store) saveAnalyzer(ctx context.Context, process uint64, offering string) error {
	return s.insert(ctx, "checkpoints (kind, id, state)", func(batch driver.Batch) error { return batch.Append(savedAnalyzer, process, offering) })
}
