package main

import (
	"context"
	"fmt"
)

// multiply gives the store so many times its evidence and rollups, as if the group had gone on consuming.
// Each copy follows the last in offsets and in time. The first event of a row gives the others theirs.
func (db *database) multiply(ctx context.Context, times int) error {
	var offsets uint64
	var seconds int64
	err := db.conn.QueryRow(ctx, "SELECT max(done), toInt64(max(at) - min(at) + 10) FROM "+db.name+".progress").Scan(&offsets, &seconds)
	if err != nil {
		return err
	}
	word := func(at int, plus uint64) string {
		return fmt.Sprintf("reinterpretAsFixedString(toUInt64(reinterpretAsUInt64(substring(packed, %d, 8)) + copy * %d))", at, plus)
	}
	for table, changes := range map[string]string{
		"evidence": fmt.Sprintf("low + copy * %d AS low, high + copy * %[1]d AS high, concat(%s, substring(packed, 9, 8), %s, substring(packed, 25)) AS packed",
			offsets, word(1, offsets), word(17, uint64(seconds)*1e9)),
		"progress": fmt.Sprintf("at + copy * %d AS at, done + copy * %d AS done", seconds, offsets),
	} {
		var filter string
		if table == "evidence" {
			filter = " WHERE kind = 'events'"
		}
		err := db.conn.Exec(ctx, fmt.Sprintf(`INSERT INTO %s.%s SELECT * EXCEPT (copy) REPLACE (%s)
			FROM (SELECT *, arrayJoin(range(1, %d)) AS copy FROM %[1]s.%[2]s%[5]s) SETTINGS max_block_size = 256`, db.name, table, changes, times, filter))
		if err != nil {
			return fmt.Errorf("copy the %s: %w", table, err)
		}
	}
	// The view shows whether the copies are what they are meant to be.
	var attempts uint64
	err = db.conn.QueryRow(ctx, fmt.Sprintf("SELECT sum(attempts) FROM %s.records_between(first = %d, last = %[2]d) WHERE partition = 0",
		db.name, offsets*uint64(times-1)+1)).Scan(&attempts)
	if err == nil && attempts != 1 {
		err = fmt.Errorf("a record of the last copy has %d attempts", attempts)
	}
	if err != nil {
		return err
	}
	return db.settle(ctx)
}
