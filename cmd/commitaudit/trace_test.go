package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/commitaudit/commitaudit/internal/render"
	"github.com/commitaudit/commitaudit/test/rig"
)

func TestTraceOfACopyTellsItsOriginsWholeWay(t *testing.T) {
	spans := 0
	attempt := func(group, topic string, offset int, more ...string) string {
		attributes := append([]string{"messaging.operation.type=process", "messaging.consumer.group.name=" + group, "messaging.destination.name=" + topic,
			"messaging.destination.partition.id=0", fmt.Sprint("messaging.kafka.offset=", offset)}, more...)
		for i, attribute := range attributes {
			key, value, _ := strings.Cut(attribute, "=")
			attributes[i] = fmt.Sprintf(`{"key":%q,"value":{"stringValue":%q}}`, key, value)
		}
		spans++
		return fmt.Sprintf(`{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":"%032x","spanId":"%016[1]x","startTimeUnixNano":"179813520%[1]d000000000","endTimeUnixNano":"179813520%[1]d000000001","attributes":[%s]}]}]}]}`+"\n",
			spans, strings.Join(attributes, ","))
	}
	u := newUser(t)
	u.keepEngine()
	u.ok("import", "--data", "data", u.write("spans.jsonl",
		attempt("billing", "orders", 10, "commitaudit.outcome=dead_lettered", "commitaudit.copy.topic=dead", "commitaudit.copy.partition=0", "commitaudit.copy.offset=4")+
			attempt("repair", "dead", 4, "commitaudit.outcome=ok", "commitaudit.origin.group=billing", "commitaudit.origin.topic=orders", "commitaudit.origin.partition=0", "commitaudit.origin.offset=10")))

	trace := []string{"trace", "--data", "data", "repair", "dead", "0", "4"}
	rig.Contains(t, u.ok(trace...), "Offset 4 of dead/0", "Offset 10 of orders/0, in group billing", "process to dead/0@4", "process dead/0@4")
	var trail render.Trail
	u.decode(&trail, trace...)
	if trail.OriginStory == nil || trail.OriginStory.Offset != 10 || len(trail.OriginStory.Steps) != 2 {
		t.Errorf("got %+v", trail)
	}
}
