package simulator

import (
	"slices"

	"github.com/commitaudit/commitaudit/schema"
)

// KnownFault is a way in which the analyzers are wrong. A comparison excuses the records that show it, and no others.
type KnownFault struct {
	Name, Description string
	// Example gives a history that shows the fault. Once it does not, the entry must go.
	Example  func() History
	explains func(History, mistake) bool
}

func plain(seed uint64) func() History { return func() History { return Generate(seed) } }

func withDetours(seed uint64) func() History { return func() History { return GenerateDetours(seed) } }

var KnownFaults = []KnownFault{
	{
		"loss confirmed before a silent retry",
		"A failed attempt confirms a loss, although its holder's spans end there and the next attempt disposed of the record.",
		plain(27), func(h History, m mistake) bool {
			work := h.unseenWork(m)
			return m.Kind == schema.Lost && work != nil && h.exported(m, func(s *span) bool { return s.delivery == work.delivery && s.op == schema.OpProcess })
		},
	},
	{
		"loss confirmed despite an unheard holder",
		"A loss is confirmed, although another delivery polled the record and the span of its work is missing.",
		plain(480), func(h History, m mistake) bool { return m.Kind == schema.Lost && h.unheardHolder(m) },
	},
	{
		"early commit confirmed despite an unheard holder",
		"An early commit is confirmed, although an earlier delivery polled the record and the span of its work is missing.",
		plain(30), func(h History, m mistake) bool { return m.Kind == schema.EarlyCommit && h.unheardHolder(m) },
	},
	{
		"inversion confirmed despite an unheard run",
		"An order inversion is confirmed, although the run before a restart with no run id polled the record and the span of its success is missing.",
		withDetours(2409), func(h History, m mistake) bool {
			return m.Kind == schema.OrderInversion && h.unheardHolder(m) && h.unseenWork(m).process.namesake
		},
	},
	{
		"confirmed despite work that left no trace",
		"A loss, an early commit or an order inversion is confirmed, although a delivery that left no span at the record's offset had dealt with it.",
		plain(2661), func(h History, m mistake) bool { return h.unseenWork(m) != nil && !h.unheardHolder(m) },
	},
	{
		"restart's commit blamed on the run before",
		"After a restart with no run id, a commit that precedes its hand-over counts for the old run, which gives a false loss or a duplicate's wrong cause.",
		plain(7620), func(h History, m mistake) bool {
			return (m.what == extra && m.Kind == schema.Lost || m.what == missing && (m.Kind == schema.EarlyCommit || m.Kind == schema.BlindSpot) ||
				m.what == wrongCause && m.Cause == causeRewind) && h.coveredLater(m, func(poll, c *span) bool {
				return c.process != poll.process && c.process.loop.name == commitInReadLoop.name
			})
		},
	},
	{
		"gap invented at a restart",
		"After a restart with no run id, the two runs' sequence numbers are read as one sequence with a gap, which turns a loss into a blind spot.",
		plain(16589), func(h History, m mistake) bool {
			return h.swaps(m, schema.Lost, schema.BlindSpot) && h.exported(m, func(s *span) bool { return s.process.namesake && s.process.numbersSpans })
		},
	},
	{
		"crash taken for an earlier run's close",
		"A crash's duplicates get the cause rebalance, because an earlier run of the instance, with no run id, had closed.",
		plain(3889), func(h History, m mistake) bool {
			return m.what == wrongCause && m.Cause == causeRebalance && h.demands(m, schema.Duplicate, causeCrash) &&
				h.before(m, func(s *span) bool { return s.op == opClose })
		},
	},
	{
		"off-by-one commit missed in a replay",
		"An off-by-one commit's duplicate gets another cause, because the instance had disposed of higher offsets before it read the record.",
		plain(12224), func(h History, m mistake) bool {
			return m.what == wrongCause && h.demands(m, schema.Duplicate, causeOffByOne) && h.before(m, func(s *span) bool {
				return s.disposes() && s.delivery.tenure.partition.stream == m.Stream && s.records[0] > m.Offset
			})
		},
	},
	{
		"returning holder blamed for a blind spot",
		"A holder that emits no release and gets its partition back is blamed for a probable loss, although the owner in between polled the record and has a gap in its sequence.",
		plain(9735), func(h History, m mistake) bool {
			return h.swaps(m, schema.BlindSpot, schema.Lost) && h.coveredLater(m, func(poll, c *span) bool {
				return c.process == poll.process && !c.process.showsLifecycle
			})
		},
	},
	{
		"later rewind taken for a duplicate's cause",
		"A duplicate gets the cause rewind, because its first holder moved its commit back over the record long after both successes.",
		plain(1200115), func(h History, m mistake) bool {
			if m.what != wrongCause || m.Cause != causeRewind || h.layout != nil {
				return false
			}
			p := h.partitionOf(m)
			repeats := successes(p.accounts[m.Offset])
			return slices.ContainsFunc(p.commits, func(c *span) bool {
				return c.process.identity == repeats[0].process.identity && c.offset <= m.Offset && c.began > repeats[1].ended
			})
		},
	},
	{
		"held transaction taken for aborted",
		"An unanswered transaction that held counts as aborted where another instance had polled the record within the skew bound, so a loss in it is silent and a changed operation id is missed.",
		withDetours(2752), func(h History, m mistake) bool {
			return (m.what == silentLoss || m.what == missing && m.Kind == schema.NewOperation) && h.exported(m, func(held *span) bool {
				return held.inDoubt() && !held.void && h.exported(m, func(s *span) bool { return s.process != held.process && !precedes(s, held) })
			})
		},
	},
	{
		"aborted transaction taken for held",
		"An unanswered transaction that aborted counts as held where the next owner left no span, so that owner's loss of the record is silent.",
		withDetours(3534), func(h History, m mistake) bool {
			return m.what == silentLoss && h.exported(m, func(s *span) bool { return s.inDoubt() && s.void && s.disposes() })
		},
	},
	{
		"two alerts confirmed as a duplicate",
		"A group that only alerts on dead letters confirms a duplicate when it reads two of one record, although it repeats no effect.",
		withDetours(1222), func(h History, m mistake) bool {
			return (m.what == falseCertainty || m.what == wrongCause) && m.Cause == "repeated_copy" && places(h.alerts(h.messageOf(m))) > 1
		},
	},
	{
		"settled success left out of comparisons",
		"A success in a retry group, or in an unanswered transaction that held, is not set against other records, so an order inversion or a repeated operation is missed.",
		withDetours(207), func(h History, m mistake) bool {
			direct := func(s *span) bool { return s.exported && !s.inDoubt() && s.message.partition.stream.Group == h.Group }
			return m.what == missing && h.layout != nil && (m.Kind == schema.OrderInversion && !h.showsOvertaking(h.messageOf(m), direct) ||
				m.Kind == schema.Duplicate && !h.showsDuplicate(h.messageOf(m), direct))
		},
	},
	{
		"swallowed failure taken for a late dead letter",
		"A swallowed failure gets the cause commit_before_dead_letter, although its holder went on after the commit: to poll again, or, where it has no sequence numbers, to work.",
		withDetours(1824), func(h History, m mistake) bool {
			return m.what == wrongCause && m.Kind == schema.Lost && m.Cause == "commit_before_dead_letter" && h.exported(m, func(failure *span) bool {
				cover := first(failure.delivery.spans, func(s *span) bool { return s.op == schema.OpCommit && s.offset > m.Offset })
				worked := func(s *span) bool { return s.exported && s.op == schema.OpProcess && s.began > cover.ended }
				return cover != nil && (!cover.process.numbersSpans || first(cover.delivery.spans, worked) == nil)
			})
		},
	},
}

func (h History) partitionOf(m mistake) *partition {
	return h.partitions[slices.IndexFunc(h.partitions, func(p *partition) bool { return p.stream == m.Stream })]
}

func (h History) messageOf(m mistake) *message { return h.partitionOf(m).messages[m.Offset] }

func (h History) demands(m mistake, kind schema.Kind, cause schema.Cause) bool {
	return slices.Contains(h.Truth, Verdict{kind, schema.Open, m.Stream, m.Offset, cause})
}

// swaps reports whether a mistake is either half of giving one kind where another is wanted.
func (h History) swaps(m mistake, wanted, given schema.Kind) bool {
	return h.demands(m, wanted, "") && (m.what == missing && m.Kind == wanted || m.what == extra && m.Kind == given)
}

// before reports whether an instance had exported a matching span before it gave a record its first success.
func (h History) before(m mistake, matches func(*span) bool) bool {
	repeats := successes(h.partitionOf(m).accounts[m.Offset])
	return len(repeats) > 0 && slices.ContainsFunc(h.ledger[:repeats[0].index], func(s *span) bool {
		return s.exported && s.process.identity == repeats[0].process.identity && matches(s)
	})
}

// exported reports whether the evidence holds a matching poll or attempt of a mistake's record.
func (h History) exported(m mistake, matches func(*span) bool) bool {
	return slices.ContainsFunc(h.partitionOf(m).accounts[m.Offset], func(s *span) bool { return s.exported && matches(s) })
}

// unseenWork is the missing span of a falsely confirmed record's first disposal, or for an inversion of its first success.
func (h History) unseenWork(m mistake) *span {
	account := h.partitionOf(m).accounts[m.Offset]
	work := first(account, func(s *span) bool { return s.disposes() && !s.void })
	switch {
	case m.what != falseCertainty:
		return nil
	case m.Kind == schema.OrderInversion:
		work = first(h.work(h.messageOf(m)), func(s *span) bool { return s.outcome == schema.OK && s.took() })
	case h.layout != nil:
		// With detours, the analyzers confirm such a loss only across a restart.
		work = either(m.Kind == schema.Lost && work != nil && work.process.namesake, work, nil)
	case m.State == schema.Open && m.Kind == schema.Lost && h.demands(m, schema.Lost, ""):
		// Where the evidence decides on a loss, it also shows that the loss is only probable.
		return nil
	}
	return either(work != nil && !work.exported, work, nil)
}

// unheardHolder reports whether the evidence shows the delivery that did the unseen work.
func (h History) unheardHolder(m mistake) bool {
	work := h.unseenWork(m)
	return work != nil && work.message == h.messageOf(m) && h.exported(m, func(s *span) bool { return s.delivery == work.delivery })
}

// coveredLater reports whether an instance polled a record, and made a matching commit past it in another tenure.
func (h History) coveredLater(m mistake, matches func(poll, commit *span) bool) bool {
	return h.exported(m, func(poll *span) bool {
		return slices.ContainsFunc(h.partitionOf(m).commits, func(c *span) bool {
			return c.exported && c.offset > m.Offset && c.began > poll.began && c.process.identity == poll.process.identity &&
				c.delivery.tenure != poll.delivery.tenure && matches(poll, c)
		})
	})
}
