package main

import (
	"encoding/json"
	"fmt"
	"hash/fnv"
	"strconv"
	"strings"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

var noon = time.Date(2025, 3, 1, 12, 0, 0, 0, time.UTC)

// script writes a history by hand: a span a line, each a second after the one before.
type script struct {
	group, instance, cluster string
	clock                    time.Time
	strings.Builder
}

func newScript(group string, start time.Time) *script {
	return &script{group: group, instance: "worker-1", cluster: schema.DefaultCluster, clock: start}
}

func (s *script) by(instance string) *script {
	s.instance = instance
	return s
}

func (s *script) poll(start, end uint64) *script {
	return s.span(schema.OperationReceive, offsets(start, end))
}

func (s *script) process(start, end uint64, outcome string) *script {
	return s.span(schema.OperationProcess, offsets(start, end), text(schema.AttrOutcome, outcome))
}

func (s *script) commit(offset uint64) *script {
	return s.span(schema.OperationSettle, object{"key": schema.AttrCommitOffset, "value": integer(offset)})
}

type object = map[string]any

func text(key, value string) object { return object{"key": key, "value": object{"stringValue": value}} }

func integer(n uint64) object { return object{"intValue": strconv.FormatUint(n, 10)} }

func offsets(start, end uint64) object {
	return object{"key": schema.AttrOffsets, "value": object{"arrayValue": object{"values": []object{integer(start), integer(end)}}}}
}

// traceID is that of the span which begins at this moment.
func traceID(began time.Time) string { return fmt.Sprintf("%032x", began.Unix()) }

func (s *script) span(operation string, attributes ...object) *script {
	id := fnv.New64()
	fmt.Fprint(id, s.cluster, s.group, s.clock)
	line, err := json.Marshal(object{"resourceSpans": []object{{
		"resource": object{"attributes": []object{text(schema.AttrInstance, s.instance), text(schema.AttrHost, "host-of-"+s.instance)}},
		"scopeSpans": []object{{"spans": []object{{
			"traceId": traceID(s.clock), "spanId": fmt.Sprintf("%016x", id.Sum64()),
			"startTimeUnixNano": fmt.Sprint(s.clock.UnixNano()), "endTimeUnixNano": fmt.Sprint(s.clock.Add(time.Millisecond).UnixNano()),
			"attributes": append(attributes, text(schema.AttrSystem, schema.SystemKafka), text(schema.AttrOperation, operation),
				text(schema.AttrCluster, s.cluster), text(schema.AttrGroup, s.group), text(schema.AttrTopic, "orders"), text(schema.AttrPartition, "0")),
		}}}},
	}}})
	if err != nil {
		panic(err)
	}
	s.Write(append(line, '\n'))
	s.clock = s.clock.Add(time.Second)
	return s
}

func sound(group string) string {
	return newScript(group, noon).poll(0, 10).process(0, 10, "ok").commit(10).String()
}

// repeating processes 0-4 twice, which is a warning.
func repeating(group string, start time.Time) string {
	return newScript(group, start).poll(0, 10).process(0, 5, "ok").by("worker-2").poll(0, 10).process(0, 10, "ok").commit(10).String()
}

// losing commits past the failure of 7-9, which is critical.
func losing(group string, start time.Time) string {
	return newScript(group, start).poll(0, 10).process(0, 7, "ok").process(7, 10, "failed").commit(10).String()
}
