package store

import (
	"context"
	"encoding/json"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/commitaudit/commitaudit/schema"
)

const (
	questionsBoard = "questions"
	analyzersBoard = "analyzers"
)

func (s *Store) post(ctx context.Context, board, subject string, body []byte) error {
	return s.insert(ctx, "notices (board, subject, body)", func(batch driver.Batch) error { return batch.Append(board, subject, body) })
}

// PostQuestions replaces the questions for watchers in other processes.
func (s *Store) PostQuestions(ctx context.Context, questions []schema.Question) error {
	body, err := json.Marshal(questions)
	if err != nil {
		return err
	}
	return s.post(ctx, questionsBoard, "", body)
}

// Questions returns those last posted.
func (s *Store) Questions(ctx context.Context) (questions []schema.Question, err error) {
	err = s.each(ctx, func(rows driver.Rows) error {
		var body []byte
		if err := rows.Scan(&body); err != nil {
			return err
		}
		return json.Unmarshal(body, &questions)
	}, "SELECT body FROM notices FINAL WHERE board = ?", questionsBoard)
	return questions, err
}

// JoinAnalyzers offers a process for the analysis. It returns, in order, all that have done so lately.
func (s *Store) JoinAnalyzers(ctx context.Context, process string, lately time.Duration) (processes []string, err error) {
	if err := s.post(ctx, analyzersBoard, process, []byte("alive")); err != nil {
		return nil, err
	}
	err = s.conn.QueryRow(ctx, "SELECT arraySort(groupArray(subject)) FROM notices FINAL WHERE board = ? AND body != '' AND posted_at > now64(9) - ?",
		analyzersBoard, int64(lately.Seconds())).Scan(&processes)
	return processes, err
}

// LeaveAnalyzers withdraws a process's offer.
func (s *Store) LeaveAnalyzers(ctx context.Context, process string) error {
	return s.post(ctx, analyzersBoard, process, nil)
}
