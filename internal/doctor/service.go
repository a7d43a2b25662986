package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/commitaudit/commitaudit/collector/otlp"
	"github.com/commitaudit/commitaudit/schema"
)

// Service is what one service's spans show and lack.
type Service struct {
	Name string `json:"name"`
	// Consumer is false for a service that has sent no Kafka consumer's span.
	Consumer bool         `json:"consumer"`
	Emitters []otlp.Count `json:"emitters"`
	// Lacks holds some of offset, partition, group, outcome, commits and seq.
	Lacks []string `json:"lacks"`
	// Verdicts are the findings about records that can be raised.
	Verdicts []schema.Kind `json:"verdicts"`
	Advice
}

// examination is a service's spans, summed and held against the brokers.
type examination struct {
	otlp.Count
	// committed is set if a watcher supplies the commits of one of its streams.
	committed bool
	// unwatched and excluded are a stream whose cluster has no watcher, and one that its watcher leaves out.
	unwatched, excluded *schema.Stream
	mismatch            *Advice
	standIn             bool
}

func diagnoseService(name string, emitters []otlp.Count, known brokers) Service {
	slices.SortFunc(emitters, func(a, b otlp.Count) int { return cmp.Compare(b.Scope, a.Scope) })
	var e examination
	for i := range emitters {
		e.Add(&emitters[i])
	}
	for _, reading := range e.Readings {
		e.hold(streamOf(name, reading, known.names), reading.Group == "", known)
	}
	s := Service{Name: name, Emitters: emitters, Lacks: []string{}, Verdicts: []schema.Kind{}, Consumer: e.Evidence()+e.NoOffset+e.Rejected > 0}
	switch {
	case name == otlp.OtherServices:
		s.Advice = Advice{Status: Note, Detail: "There are too many services to tell these apart."}
	case !s.Consumer:
		s.Advice = Advice{Status: Note, Detail: "It has sent no span of a Kafka consumer."}
	default:
		s.Lacks, s.Verdicts, s.Advice = e.lacks(), e.verdicts(), e.advice()
	}
	return s
}

func (e *examination) hold(stream schema.Stream, standIn bool, known brokers) {
	e.standIn = e.standIn || standIn
	cluster, asked := known.asked[stream.Cluster]
	watched := known.watched(stream.Cluster, e.LastSeen)
	groups := known.groups[clusterTopic{stream.Cluster, stream.Topic}]
	if !watched {
		e.unwatched = &stream
	}
	switch {
	case asked && !cluster.Watches(stream.Group, stream.Topic):
		e.excluded = &stream
	case slices.Contains(groups, stream.Group):
		e.committed = e.committed || watched
	case !asked && !watched, e.mismatch != nil, e.Commits > 0 && !standIn:
		// A group that is named, and reports its own commits, can be judged without the broker.
	default:
		e.mismatch = mismatch(stream, standIn, groups)
	}
}

func mismatch(stream schema.Stream, standIn bool, groups []string) *Advice {
	const shown = 5
	advice := &Advice{
		Status: Fix, Detail: fmt.Sprintf("Its spans name the group %q", stream.Group),
		Next: "Check that the group commits, that this is its cluster, and that no ACL or exclude pattern hides it.",
	}
	if standIn {
		advice.Detail = fmt.Sprintf("Its spans name no group, so service.name %q stands in", stream.Group)
	}
	if len(groups) == 0 {
		advice.Detail += fmt.Sprintf(", but cluster %s shows no group on topic %q.", stream.Cluster, stream.Topic)
		return advice
	}
	listed := strings.Trim(fmt.Sprintf("%q", groups[:min(len(groups), shown)]), "[]")
	if len(groups) > shown {
		listed += fmt.Sprintf(" and %d more", len(groups)-shown)
	}
	advice.Detail += fmt.Sprintf(", but the groups of cluster %s on topic %q are: %s.", stream.Cluster, stream.Topic, listed)
	if standIn {
		advice.Next = "Name its group under services in the configuration file, set OTEL_SERVICE_NAME to the consumer's group.id, or add " + schema.AttrGroup + " to its spans."
	}
	return advice
}

func (e *examination) hasCommits() bool { return e.Commits > 0 || e.committed }

func (e *examination) lacks() []string {
	lacks := []string{}
	for _, lack := range []struct {
		name string
		is   bool
	}{
		// Empty polls and batch summaries have neither, so these count only where they cost evidence.
		{"offset", e.NoOffset > 0 && e.Evidence() == 0},
		{"partition", e.NoPartition > 0 && (e.Evidence() == 0 || e.Rejected > 0 && e.NoPartition > e.NoOffset)},
		{"group", e.standIn},
		{"outcome", e.NoOutcome > 0},
		{"commits", e.Commits == 0},
		{"seq", e.NoSeq > 0},
	} {
		if lack.is {
			lacks = append(lacks, lack.name)
		}
	}
	return lacks
}

func (e *examination) verdicts() []schema.Kind {
	switch {
	case e.Attempts == 0:
		return []schema.Kind{}
	case !e.hasCommits():
		return []schema.Kind{schema.Duplicate}
	case e.HidesFailure == e.Attempts:
		return []schema.Kind{schema.EarlyCommit, schema.Duplicate}
	}
	return []schema.Kind{schema.EarlyCommit, schema.Lost, schema.Duplicate}
}

func (e *examination) advice() Advice {
	const adapter = "report polls, outcomes and commits with one of commitaudit's client libraries."
	switch {
	case e.Rejected > 0:
		return Advice{Fix, fmt.Sprintf("Spans rejected as malformed: %d. The first: %s.", e.Rejected, e.FirstRejection),
			"Correct that in the emitter. docs/reference/spans.md has the contract."}
	case e.Evidence() == 0:
		return Advice{Fix, "Its consumer spans prove no record: they name no offset, or show only a fetch.",
			"If it has had records to read, this emitter cannot be audited: " + adapter}
	case e.Attempts == 0:
		return Advice{Fix, "No span shows a record being processed, and receipt proves neither a loss nor a duplicate.",
			"Add a process span for each record, or " + adapter}
	case e.mismatch != nil:
		return *e.mismatch
	case e.Commits == 0 && e.unwatched != nil:
		next := "Start serve with --brokers."
		if e.unwatched.Cluster != schema.DefaultCluster {
			next = "Start serve with that cluster's brokers, by --brokers or under clusters in the configuration file."
		}
		return Advice{Fix, fmt.Sprintf("No span shows a commit and cluster %s is not being watched, so nothing can be called early or lost.", e.unwatched.Cluster), next}
	case e.Commits == 0 && e.excluded != nil:
		return Advice{Fix, fmt.Sprintf("No span shows a commit, and the configuration leaves group %q on topic %q unwatched.", e.excluded.Group, e.excluded.Topic),
			"Change the cluster's include and exclude patterns."}
	case e.HidesFailure > 0:
		return Advice{OK, "It is audited, but its spans can hide a failure.", "For exact verdicts, " + adapter}
	case e.NoOutcome+e.NoSeq > 0 || e.Commits == 0:
		return Advice{OK, "It is audited, but some verdicts can only be probable.", "For exact verdicts, " + adapter}
	}
	return Advice{Status: OK, Detail: "It is audited in full."}
}
