package otlp

import (
	"cmp"
	"slices"
	"strings"

	"github.com/commitaudit/commitaudit/schema"
)

const (
	maxScopes     = 16
	maxScopeBytes = 200
)

// censusTaker follows a builder through a request. A span's scope and service are known only after it.
type censusTaker struct {
	// These count the spans of the scope being read.
	spans, consumer, producer, noPartition int64
	// streamsRead spares the scope's spans a comparison of names, for the request's first 64 streams.
	streamsRead uint64
	// scopes holds the counts of the resource being read.
	scopes []Count
}

func (t *censusTaker) countSpan(s *span, st *statement) {
	if s.observes() {
		return
	}
	t.spans++
	if st.consumer {
		t.consumer++
		if !s.has(fieldPartition) && st.source != inLinks && !s.endsInstance() {
			t.noPartition++
		}
	} else if s.flaw == nil && s.ofKafka() {
		t.producer++
	}
}

// countScope takes the scope's statements once its dialect has been applied.
func (b *builder) countScope(name []byte) {
	t := &b.census
	if t.spans == 0 {
		return
	}
	count := Count{NoOffset: t.consumer, Producer: t.producer, NoPartition: t.noPartition}
	statements := b.statements[b.scopeStart:]
	for i := range statements {
		b.countStatement(&count, &statements[i])
	}
	count.Other = t.spans - count.Evidence() - count.NoOffset - count.Producer - count.Rejected
	if t.consumer+t.producer > 0 && len(t.scopes) < maxScopes {
		count.Scope = strings.ToValidUTF8(string(name[:min(len(name), maxScopeBytes)]), "\ufffd")
		// Dialects that share a scope go by that scope.
		if candidates := dialectsByScope[count.Scope]; len(candidates) == 1 {
			count.Dialect = candidates[0].Name
		}
	}
	if i := slices.IndexFunc(t.scopes, func(c Count) bool { return c.Scope == count.Scope }); i >= 0 {
		t.scopes[i].Add(&count)
	} else {
		t.scopes = append(t.scopes, count)
	}
	*t = censusTaker{scopes: t.scopes}
}

func (b *builder) countStatement(count *Count, st *statement) {
	if st.consumer && !st.laterLink && (st.problem != nil || st.kind != statesNothing) {
		count.NoOffset--
	}
	if st.problem != nil {
		count.Rejected += 1 + st.alsoRejected
		if count.FirstRejection == "" {
			count.FirstRejection = st.problem.Error()
		}
		return
	}
	if st.kind != statesOffsets {
		return
	}
	if bit := uint64(1) << st.stream; b.census.streamsRead&bit == 0 {
		b.census.streamsRead |= bit
		stream := &b.streams[st.stream]
		count.read(Reading{stream.Cluster, stream.Group, stream.Topic})
	}
	if st.laterLink {
		return
	}
	switch st.event.Op {
	case schema.OpPoll:
		count.Polls++
	case schema.OpProcess:
		count.Attempts++
		if st.event.Flags&schema.Stock != 0 {
			count.NoOutcome++
		}
		if st.event.Flags&schema.HidesFailure != 0 {
			count.HidesFailure++
		}
	case schema.OpCommit:
		count.Commits++
	default:
		return
	}
	if st.event.Seq == 0 {
		count.NoSeq++
	}
}

// countResource gives the scopes their service, and what else only the resource shows.
func (b *builder) countResource(instance schema.Instance, badInstance error) {
	for _, count := range b.census.scopes {
		unread := Count{
			Source: count.Source, Dialect: count.Dialect, NoOffset: count.NoOffset, Producer: count.Producer, Other: count.Other,
			Rejected: count.Rejected, FirstRejection: count.FirstRejection,
		}
		if string(b.resource.word(fieldScope)) == scopeOBI {
			unread.Scope, unread.Dialect = scopeOBI, dialectsByScope[scopeOBI][0].Name
			unread.NoOffset, unread.Rejected, unread.FirstRejection = count.NoOffset+count.Evidence()+count.Rejected, 0, ""
			count = unread
		} else if badInstance != nil && count.Evidence() > 0 {
			unread.Rejected, unread.FirstRejection = count.Rejected+count.Evidence(), badInstance.Error()
			count = unread
		}
		count.Service = cmp.Or(instance.Service, schema.UnknownService)
		b.tally.Census.Add(&count)
	}
	b.census.scopes = b.census.scopes[:0]
}
