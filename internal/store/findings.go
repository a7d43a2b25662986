package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	jsonv2 "github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/commitaudit/commitaudit/schema"
)

const findingColumns = "id, kind, severity, confidence, state, cause, cluster, `group`, topic, partition, " +
	"starts, ends, records, instances, hosts, first_at, last_at, summary, advice, era, deadline"

// Filter picks findings. An empty field picks everything, except that retracted findings must be asked for.
type Filter struct {
	IDs, Groups, Topics       []string
	Kinds, Severities, States []string
	// Since and Until pick the faults that overlap this period.
	Since, Until time.Time
}

// EveryState picks every finding in the state that the analyzers gave it, so an acknowledged one is open. It is for the analysis.
var EveryState = []string{"as judged"}

// AllStates picks every finding as people see it: acknowledged and retracted ones too.
var AllStates = []string{string(schema.Open), string(schema.Acknowledged), string(schema.Recovered), string(schema.Resolved), string(schema.Retracted)}

type conditions struct {
	sql  []string
	args []any
}

func (c *conditions) add(sql string, arg any) {
	c.sql, c.args = append(c.sql, sql), append(c.args, arg)
}

func (c *conditions) oneOf(column string, values []string) {
	if len(values) > 0 {
		c.add("`"+column+"` IN ?", values)
	}
}

func (c *conditions) String() string { return strings.Join(append(c.sql, "1"), " AND ") }

func (f Filter) streams() *conditions {
	var where conditions
	where.oneOf("group", f.Groups)
	where.oneOf("topic", f.Topics)
	return &where
}

// SaveFindings stores new findings and new revisions of old ones.
func (s *Store) SaveFindings(ctx context.Context, findings []schema.Finding) error {
	if len(findings) == 0 {
		return nil
	}
	err := s.insert(ctx, "finding_revisions ("+findingColumns+")", func(batch driver.Batch) error {
		for _, f := range findings {
			starts, ends := rangeColumns(f.Ranges)
			var deadline *time.Time
			if !f.Deadline.IsZero() {
				deadline = &f.Deadline
			}
			err := batch.Append(f.ID, string(f.Kind), string(f.Severity), string(f.Confidence), string(f.State), string(f.Cause),
				f.Cluster, f.Group, f.Topic, f.Partition, starts, ends, f.Records, f.Instances, f.Hosts, f.FirstAt, f.LastAt, f.Summary, f.Advice, f.Era, deadline)
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return s.renewAcknowledgements(ctx, findings)
}

func rangeColumns(ranges schema.Ranges) (starts, ends []uint64) {
	starts, ends = make([]uint64, len(ranges)), make([]uint64, len(ranges))
	for i, r := range ranges {
		starts[i], ends[i] = r.Start, r.End
	}
	return starts, ends
}

// Findings returns the latest revision of the findings that match, worst first.
func (s *Store) Findings(ctx context.Context, filter Filter) ([]schema.Finding, error) {
	where := filter.streams()
	where.oneOf("id", filter.IDs)
	where.oneOf("kind", filter.Kinds)
	where.oneOf("severity", filter.Severities)
	source := "acknowledged_at, acknowledged_by, note FROM finding_states"
	switch {
	case slices.Equal(filter.States, EveryState):
		source = "CAST(NULL AS Nullable(DateTime)), '', '' FROM finding_revisions FINAL"
	case len(filter.States) == 0:
		where.add("state != ?", string(schema.Retracted))
	default:
		where.oneOf("state", filter.States)
	}
	if !filter.Since.IsZero() {
		where.add("toUnixTimestamp64Micro(last_at) >= ?", filter.Since.UnixMicro())
	}
	if !filter.Until.IsZero() {
		where.add("toUnixTimestamp64Micro(first_at) <= ?", filter.Until.UnixMicro())
	}
	var findings []schema.Finding
	err := s.each(ctx, func(rows driver.Rows) error {
		var f schema.Finding
		var starts, ends []uint64
		var deadline, decidedAt *time.Time
		var by, note string
		err := rows.Scan(&f.ID, (*string)(&f.Kind), (*string)(&f.Severity), (*string)(&f.Confidence), (*string)(&f.State), (*string)(&f.Cause),
			&f.Cluster, &f.Group, &f.Topic, &f.Partition, &starts, &ends, &f.Records, &f.Instances, &f.Hosts, &f.FirstAt, &f.LastAt, &f.Summary, &f.Advice, &f.Era, &deadline,
			&decidedAt, &by, &note)
		if decidedAt != nil {
			f.Acknowledgement = &schema.Acknowledgement{By: by, At: decidedAt.UTC(), Note: note}
		}
		if deadline != nil {
			f.Deadline = deadline.UTC()
		}
		for i := range starts {
			f.Ranges = append(f.Ranges, schema.Range{Start: starts[i], End: ends[i]})
		}
		f.FirstAt, f.LastAt = f.FirstAt.UTC(), f.LastAt.UTC()
		findings = append(findings, f)
		return err
	}, "SELECT "+findingColumns+", "+source+" WHERE "+where.String(), where.args...)
	if err != nil {
		return nil, fmt.Errorf("read findings: %w", err)
	}
	schema.SortFindings(findings)
	return findings, nil
}

// Coverage returns the coverage of the filter's groups and topics, as of the last checkpoint.
func (s *Store) Coverage(ctx context.Context, filter Filter) (all []schema.Coverage, err error) {
	if err := s.eachCoverage(ctx, filter.streams(), func(c schema.Coverage) { all = append(all, c) }); err != nil {
		return nil, fmt.Errorf("read coverage: %w", err)
	}
	slices.SortFunc(all, func(a, b schema.Coverage) int { return cmp.Or(a.Compare(b.Stream), cmp.Compare(a.Era, b.Era)) })
	return all, nil
}

// eachCoverage runs at every checkpoint, so it uses the faster JSON decoder.
func (s *Store) eachCoverage(ctx context.Context, where *conditions, visit func(schema.Coverage)) error {
	options := jsonv1.FormatDurationAsNano(true)
	return s.each(ctx, func(rows driver.Rows) error {
		var text []byte
		var coverage schema.Coverage
		if err := rows.Scan(&text); err != nil {
			return err
		}
		err := jsonv2.Unmarshal(text, &coverage, options)
		visit(coverage)
		return err
	}, "SELECT coverage FROM checkpoints FINAL WHERE coverage != '' AND "+where.String(), where.args...)
}
