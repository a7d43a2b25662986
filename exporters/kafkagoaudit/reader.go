// Package kafkagoaudit audits a segmentio/kafka-go group reader with commitaudit.
//
// Replace kafka.NewReader with NewReader, and call Done as each message's
// handler returns, before committing it. Commits are read from the reader's
// connections, so all of them are seen and none is changed.
package kafkagoaudit

import (
	"cmp"
	"context"
	"errors"
	"net"

	"github.com/segmentio/kafka-go"

	"github.com/commitaudit/commitaudit/exporters/internal/tap"
	"github.com/commitaudit/commitaudit/exporters/recorder"
	"github.com/commitaudit/commitaudit/schema"
)

// Options say where evidence goes and under which name.
type Options = recorder.Options

// Reader is a kafka.Reader that leaves evidence. Read and close through it, not
// through the embedded reader.
type Reader struct {
	*kafka.Reader
	recorder.Attempts[kafka.Message, kafka.Header]
	recorder *recorder.Recorder
}

// NewReader is kafka.NewReader with an audit, which the OTEL_* variables configure.
// The config must have a GroupID.
func NewReader(config kafka.ReaderConfig) (*Reader, error) { return NewReaderWith(Options{}, config) }

// NewReaderWith is NewReader with options for the audit. It leaves config.Dialer as it is.
func NewReaderWith(options Options, config kafka.ReaderConfig) (*Reader, error) {
	if config.GroupID == "" {
		return nil, errors.New("kafkagoaudit: the config has no GroupID, so there are no commits to audit")
	}
	if err := config.Validate(); err != nil {
		return nil, err
	}
	r, err := recorder.New(describe(config), options)
	if err != nil {
		return nil, err
	}
	config.Dialer = dialThrough(&tap.Tap{Recorder: r, Group: config.GroupID, ReleaseOnJoin: true}, *cmp.Or(config.Dialer, kafka.DefaultDialer))
	return &Reader{kafka.NewReader(config), recorder.NewAttempts(r, messageAccess), r}, nil
}

// FetchMessage is kafka.Reader.FetchMessage, and records what it returns.
func (r *Reader) FetchMessage(ctx context.Context) (kafka.Message, error) {
	return r.polled(r.Reader.FetchMessage(ctx))
}

// ReadMessage is kafka.Reader.ReadMessage, and records what it returns. It
// commits the message before returning it, which the audit reports as early.
func (r *Reader) ReadMessage(ctx context.Context) (kafka.Message, error) {
	return r.polled(r.Reader.ReadMessage(ctx))
}

func (r *Reader) polled(message kafka.Message, err error) (kafka.Message, error) {
	if err == nil {
		at, offset, _ := locate(message)
		r.recorder.Polled(at, offset, offset)
	}
	return message, err
}

// Close closes the reader, declares the evidence complete, and waits up to
// Options.CloseTimeout for the collector to take it. Stop the handlers first: a later Done is discarded.
func (r *Reader) Close() error {
	err := r.Reader.Close()
	r.recorder.ReleaseAll()
	_ = r.recorder.Close() // It reports its own errors.
	return err
}

func dialThrough(t *tap.Tap, d kafka.Dialer) *kafka.Dialer {
	if d.DialFunc == nil {
		d.DialFunc = (&net.Dialer{LocalAddr: d.LocalAddr, FallbackDelay: d.FallbackDelay, KeepAlive: d.KeepAlive}).DialContext
	}
	d.DialFunc, d.TLS = t.Dialer(tap.WithTLS(d.DialFunc, d.TLS)), nil
	return &d
}

var messageAccess = recorder.Records[kafka.Message, kafka.Header]{
	Locate: locate,
	Key:    func(message kafka.Message) []byte { return message.Key },
	Header: func(message kafka.Message, i int) (recorder.Header, bool) {
		if i >= len(message.Headers) {
			return recorder.Header{}, false
		}
		return recorder.Header(message.Headers[i]), true
	},
	NewHeader: func(h recorder.Header) kafka.Header { return kafka.Header(h) },
}

func locate(message kafka.Message) (recorder.Partition, int64, bool) {
	return recorder.Partition{Topic: message.Topic, ID: int32(message.Partition)}, message.Offset, true
}

func describe(config kafka.ReaderConfig) recorder.Consumer {
	consumer := recorder.Consumer{Group: config.GroupID, Isolation: schema.ReadUncommitted, ResetPolicy: schema.ResetEarliest}
	if config.IsolationLevel == kafka.ReadCommitted {
		consumer.Isolation = schema.ReadCommitted
	}
	if config.StartOffset == kafka.LastOffset {
		consumer.ResetPolicy = schema.ResetLatest
	}
	return consumer
}
