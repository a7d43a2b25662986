package store

import (
	"context"
	"errors"
	"io"
	"reflect"

	"github.com/ClickHouse/clickhouse-go/v2"
)

// Query runs read-only SQL. It calls header once, and then each for every row.
func (s *Store) Query(ctx context.Context, sql string, header func(columns []string), each func(values []any) error, args ...any) error {
	// A read-only account is refused any change to this setting, even a stricter one.
	var mayWrite bool
	if err := s.conn.QueryRow(ctx, "SELECT toBool(getSetting('readonly') = 0)").Scan(&mayWrite); err != nil {
		return err
	}
	if mayWrite {
		ctx = with(ctx, clickhouse.Settings{"readonly": 1})
	}
	rows, err := s.conn.Query(ctx, sql, args...)
	if errors.Is(err, io.EOF) {
		return errors.New("the statement returned no table: only queries can be run")
	}
	if err != nil {
		return err
	}
	defer rows.Close()
	header(rows.Columns())
	types := rows.ColumnTypes()
	for rows.Next() {
		targets := make([]any, len(types))
		for i, column := range types {
			targets[i] = new(any)
			if column.ScanType() != nil {
				targets[i] = reflect.New(column.ScanType()).Interface()
			}
		}
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		for i, target := range targets {
			targets[i] = reflect.ValueOf(target).Elem().Interface()
		}
		if err := each(targets); err != nil {
			return err
		}
	}
	return rows.Err()
}
