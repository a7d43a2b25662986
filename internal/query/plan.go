package query

import (
	"context"
	"errors"
	"math"
	"slices"
	"strconv"

	"github.com/commitaudit/commitaudit/analyzers"
	"github.com/commitaudit/commitaudit/internal/replay"
	"github.com/commitaudit/commitaudit/internal/store"
	"github.com/commitaudit/commitaudit/schema"
)

// minRate keeps a replay's length within what a number can hold.
const minRate = 0.001

// Plan asks for a replay plan, in the words of the flags of replay-plan.
type Plan struct {
	Groups, Topics      []string
	Cluster             string
	Partition           *int32
	Start, End, Finding string
	Rate                float64
}

// Check finds the mistakes that take no store to see.
func (q Plan) Check() error {
	_, err := q.request()
	return err
}

// Make writes the plan. The config gives the policies.
func (q Plan) Make(ctx context.Context, db *store.Store, config analyzers.Config) (replay.Plan, error) {
	request, err := q.request()
	if err == nil && q.Finding != "" {
		request.Finding, err = q.finding(ctx, db)
	}
	if err != nil {
		return replay.Plan{}, err
	}
	plan, err := replay.Make(ctx, db, config, request)
	if missing, is := errors.AsType[replay.NoEvidence](err); is {
		err = NotFound(missing)
	}
	return plan, err
}

// CheckSaved refuses a saved plan that is not of the group, topic and cluster that the question names.
func (q Plan) CheckSaved(plan replay.Plan) error {
	if q.Partition != nil {
		return Mistake("--verify takes the whole plan, and no --partition")
	}
	if !q.allows(schema.Stream{Cluster: plan.Source.Cluster, Group: plan.Group, Topic: plan.Source.Topic}) {
		return Mistakef("the plan is for group %q on topic %q, which the other flags rule out", plan.Group, plan.Source.Topic)
	}
	return nil
}

func (q Plan) request() (replay.Request, error) {
	request := replay.Request{Cluster: q.Cluster, Partition: q.Partition, Rate: q.Rate}
	switch {
	case q.Rate != 0 && (q.Rate < minRate || math.IsNaN(q.Rate) || math.IsInf(q.Rate, 0)):
		return request, Mistakef("--rate takes records a second, from %g up", minRate)
	case q.Finding != "" && q.Start+q.End != "":
		return request, Mistake("give --finding or a range, not both")
	case q.Finding != "":
		return request, nil
	case len(q.Groups) != 1 || len(q.Topics) != 1:
		return request, Mistake("give one --group and one --topic, or --finding")
	}
	request.Group, request.Topic = q.Groups[0], q.Topics[0]
	if q.Start+q.End == "" {
		return request, nil
	}
	start, startErr := strconv.ParseUint(q.Start, 10, 64)
	end, endErr := strconv.ParseUint(q.End, 10, 64)
	switch {
	case q.Partition == nil:
		return request, Mistake("--start and --end need --partition")
	case startErr != nil || endErr != nil || end <= start || end > schema.MaxEnd:
		return request, Mistakef("--start %q and --end %q are no range: it takes whole numbers, with the end above the start and at most %d", q.Start, q.End, schema.MaxEnd)
	}
	request.Range = &schema.Range{Start: start, End: end}
	return request, nil
}

// allows reports whether a stream is one that the question names, as far as it names any.
func (q Plan) allows(s schema.Stream) bool {
	return (len(q.Groups) == 0 || slices.Contains(q.Groups, s.Group)) && (len(q.Topics) == 0 || slices.Contains(q.Topics, s.Topic)) &&
		(q.Partition == nil || *q.Partition == s.Partition) && (q.Cluster == "" || q.Cluster == s.Cluster)
}

func (q Plan) finding(ctx context.Context, db *store.Store) (*schema.Finding, error) {
	f, err := Finding(ctx, db, q.Finding)
	switch {
	case err != nil:
		return nil, err
	case !q.allows(f.Stream):
		return nil, Mistakef("finding %s is of group %q on partition %d of %q, which the other flags rule out", f.ID, f.Group, f.Partition, f.Topic)
	case f.State != schema.Open && f.State != schema.Acknowledged:
		return nil, Mistakef("finding %s is %s, so there is nothing to plan for", f.ID, f.State)
	}
	return &f, nil
}
