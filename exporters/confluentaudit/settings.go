package confluentaudit

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/commitaudit/commitaudit/exporters/recorder"
	"github.com/commitaudit/commitaudit/schema"
)

// settings are what the user's configuration comes to. The client refuses a bad value.
type settings struct {
	consumer              recorder.Consumer
	autoCommit, autoStore bool
}

func readSettings(config kafka.ConfigMap) (settings, error) {
	s := settings{
		consumer: recorder.Consumer{
			Group:       text(config, "group.id", ""),
			Isolation:   strings.ToLower(text(config, "isolation.level", schema.ReadCommitted)),
			ResetPolicy: resetPolicy(config),
		},
		autoCommit: flag(config, "enable.auto.commit", true),
		autoStore:  flag(config, "enable.auto.offset.store", true),
	}
	switch {
	case s.consumer.Group == "":
		return s, errors.New("confluentaudit: the configuration has no group.id, so there are no commits to audit")
	case flag(config, "go.events.channel.enable", false):
		return s, errors.New("confluentaudit: go.events.channel.enable is not supported: read with Poll or ReadMessage")
	}
	return s, nil
}

func resetPolicy(config kafka.ConfigMap) string {
	topic, _ := config["default.topic.config"].(kafka.ConfigMap)
	switch strings.ToLower(text(config, "auto.offset.reset", text(topic, "auto.offset.reset", ""))) {
	case "smallest", "earliest", "beginning":
		return schema.ResetEarliest
	case "error":
		return schema.ResetNone
	}
	return schema.ResetLatest
}

// text reads a value as librdkafka gets it, whatever its Go type.
func text(config kafka.ConfigMap, key, unset string) string {
	if value, ok := config[key]; ok {
		return fmt.Sprint(value)
	}
	return unset
}

func flag(config kafka.ConfigMap, key string, unset bool) bool {
	on, _ := strconv.ParseBool(strings.ToLower(text(config, key, strconv.FormatBool(unset))))
	return on
}
