package simulator

import "github.com/commitaudit/commitaudit/schema"

// The causes of a duplicate.
const (
	causeCrash        schema.Cause = "crash_before_commit"
	causeRebalance    schema.Cause = "rebalance"
	causeFailedCommit schema.Cause = "failed_commit"
	causeOffByOne     schema.Cause = "off_by_one_commit"
	causeRewind       schema.Cause = "rewind"
)

// causeOf says why a record ran again, or nothing if more than one answer is fair.
func causeOf(offset uint64, repeats []*span) schema.Cause {
	original, repeat := repeats[0], repeats[1]
	t := original.delivery.tenure
	// Skewed clocks hide which attempt came first, unless the second one's commit stood.
	if len(repeats) > 2 || repeat.delivery.number != original.delivery.number+1 ||
		t.ending == expelled || !leavesCovered(repeat.delivery, offset) {
		return ""
	}
	var covered, refused, refusedBefore, stoppedAt, wentOn, released bool
	for _, s := range original.delivery.spans {
		switch {
		case s.op == schema.OpProcess:
			wentOn = wentOn || after(s.records) > offset+1
		case s.op == schema.OpPoll:
		case !s.exported:
			return ""
		case s.op == schema.OpRelease:
			released = true
		case s.offset == offset && s.began > original.ended:
			stoppedAt = true
		case s.offset <= offset:
		case s.commits():
			covered = true
		case s.began > original.ended:
			refused = true
		default:
			refusedBefore = true
		}
	}
	switch {
	case refusedBefore || covered && refused:
		return ""
	case covered:
		return when(!leavesCovered(original.delivery, offset) && !t.process.offByOne, causeRewind)
	case repeat.delivery.tenure == t:
		return ""
	case t.process.offByOne:
		return when(stoppedAt && !wentOn && !refused && lastCommit(original.delivery).offset == offset, causeOffByOne)
	case stoppedAt:
		return ""
	case refused:
		return causeFailedCommit
	case t.ending == crashed:
		return when(!t.process.namesake, causeCrash)
	default:
		return when(t.ending == revoked && released, causeRebalance)
	}
}

func when(certain bool, cause schema.Cause) schema.Cause {
	return either(certain, cause, "")
}

// lastCommit is a delivery's last effective and exported commit, or an empty span.
func lastCommit(d *delivery) *span {
	last := &span{}
	for _, s := range d.spans {
		if s.exported && s.commits() {
			last = s
		}
	}
	return last
}

func leavesCovered(d *delivery, offset uint64) bool { return lastCommit(d).offset > offset }
