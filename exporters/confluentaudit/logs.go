package confluentaudit

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/commitaudit/commitaudit/exporters/recorder"
)

// The answer to a timer's commit waits for the next Poll, when the handler has
// already returned. Only the group's debug log tells of the commit as it is made.
var chosenLine = regexp.MustCompile(`^(?:\[thrd:[^\]]*\]: )?Topic (\S+) \[(\d+)\]: .*setting (?:stored )?offset (\d+).* for commit$`)

const (
	infoLevel, debugLevel = 6, 7
	// logBuffer is the size of the channel that the client would make.
	logBuffer = 10000
)

// logs reads the client's log, and passes on the lines that the user would have had.
type logs struct {
	lines             chan kafka.LogEvent
	stopping, stopped chan struct{}

	level    int
	user     chan kafka.LogEvent // nil for standard error
	ownsUser bool
}

// followLogs returns the configuration to give the client.
func followLogs(config kafka.ConfigMap, chosen func(recorder.Partition, int64)) (*logs, *kafka.ConfigMap) {
	l := &logs{lines: make(chan kafka.LogEvent, logBuffer), stopping: make(chan struct{}), stopped: make(chan struct{}), level: debugLevel}
	debug := text(config, "debug", "")
	if debug == "" {
		l.level, _ = strconv.Atoi(text(config, "log_level", strconv.Itoa(infoLevel)))
	}
	if flag(config, "go.logs.channel.enable", false) {
		l.user, _ = config["go.logs.channel"].(chan kafka.LogEvent)
		if l.user == nil {
			l.user, l.ownsUser = make(chan kafka.LogEvent, logBuffer), true
		}
	}
	config = maps.Clone(config)
	config["debug"] = strings.TrimSuffix("cgrp,"+debug, ",")
	config["go.logs.channel.enable"], config["go.logs.channel"] = true, l.lines
	go l.follow(chosen)
	return l, &config
}

func (l *logs) follow(chosen func(recorder.Partition, int64)) {
	defer close(l.stopped)
	for line := range l.lines {
		if match := chosenLine.FindStringSubmatch(line.Message); match != nil {
			id, _ := strconv.ParseInt(match[2], 10, 32)
			offset, _ := strconv.ParseInt(match[3], 10, 64)
			chosen(recorder.Partition{Topic: match[1], ID: int32(id)}, offset)
		}
		switch {
		case line.Level > l.level:
		case l.user == nil:
			fmt.Fprintf(os.Stderr, "%%%d|%.3f|%s|%s| %s\n", line.Level, float64(line.Timestamp.UnixMilli())/1000, line.Tag, line.Name, line.Message)
		default:
			select {
			case l.user <- line:
			case <-l.stopping:
			}
		}
	}
}

// stop is for when the client can log no more.
func (l *logs) stop() {
	close(l.stopping)
	close(l.lines)
	<-l.stopped
	if l.ownsUser {
		close(l.user)
	}
}
