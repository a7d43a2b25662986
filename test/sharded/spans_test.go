package sharded

import (
	"fmt"
	"strings"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

var scriptStart = time.Now().Add(-time.Minute)

// step is a span on partition 0. Its time follows from what it does, so steps can arrive in any order.
type step struct {
	operation, attribute string
	millisecond          int
}

func offsets(start, end int) string {
	return fmt.Sprintf(`{"key":"commitaudit.offsets","value":{"arrayValue":{"values":[{"intValue":%d},{"intValue":%d}]}}}`, start, end)
}

func text(key, value string) string {
	return fmt.Sprintf(`{"key":%q,"value":{"stringValue":%q}}`, key, value)
}

func poll(start, end int) step { return step{"receive", offsets(start, end), 10*start + 1} }

func done(start, end int) step {
	return step{"process", offsets(start, end) + "," + text(schema.AttrOutcome, "ok"), 10*start + 3}
}

func commit(next int) step {
	return step{"settle", fmt.Sprintf(`{"key":"commitaudit.commit.offset","value":{"intValue":%d}}`, next), 10*next - 1}
}

// spans is a request of the group's only instance.
func spans(group string, steps ...step) []byte {
	var all []string
	for _, s := range steps {
		at := scriptStart.Add(time.Duration(s.millisecond) * time.Millisecond).UnixNano()
		all = append(all, fmt.Sprintf(`{"traceId":"%032x","spanId":"%016[1]x","kind":5,"startTimeUnixNano":"%d","endTimeUnixNano":"%d","attributes":[%s]}`,
			s.millisecond, at, at+1000, strings.Join([]string{
				text("messaging.system", "kafka"), text("messaging.operation.type", s.operation), text("messaging.consumer.group.name", group),
				text("messaging.destination.name", "orders"), text("messaging.destination.partition.id", "0"), s.attribute,
			}, ",")))
	}
	return fmt.Appendf(nil, `{"resourceSpans":[{"resource":{"attributes":[%s,%s]},"scopeSpans":[{"spans":[%s]}]}]}`,
		text("service.name", group), text("service.instance.id", group+"-1"), strings.Join(all, ","))
}
