package recorder

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v7"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

const (
	// idleInterval is how long evidence waits when nothing is committed.
	idleInterval = time.Second
	// requestSpacing keeps a commit per record from becoming a request per record.
	requestSpacing = 25 * time.Millisecond
	// maxRetryDelay is short enough that Close tries again within its default timeout.
	maxRetryDelay = 2 * time.Second
)

// sender exports the queue in order, one request at a time.
type sender struct {
	queue        *queue
	encoder      *encoder
	exporter     sdktrace.SpanExporter
	ownsExporter bool

	// folder holds journals, and prefix begins the names of those that this sender ships.
	folder, prefix string
	unreadable     map[string]bool

	onError, onFailure, onDrop, onRefusal func(error)

	ctx    context.Context
	cancel context.CancelFunc
}

func newSender(q *queue, own *run, options Options) (*sender, error) {
	s := &sender{
		queue:        q,
		encoder:      newEncoder(own, plainPairs),
		folder:       options.Journal,
		prefix:       own.journalPrefix(),
		unreadable:   map[string]bool{},
		exporter:     options.Exporter,
		ownsExporter: options.Exporter == nil,
		onError:      options.OnError,
		onFailure:    rateLimited(options.OnError),
		onDrop:       rateLimited(options.OnError),
		onRefusal:    rateLimited(options.OnError),
	}
	if s.ownsExporter {
		d, err := findDestination(options)
		if err != nil {
			return nil, err
		}
		client := newOTLPClient(d)
		if d.protocol != protocolJSON {
			client, s.encoder.pairs = arrayRestorer{client}, encodedPairs
		}
		if s.exporter, err = otlptrace.New(context.Background(), client); err != nil {
			return nil, err
		}
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s, nil
}

// run exports until stop. It calls cut to collect the batches that no commit has cut,
// and before each request cutLate, for those that cannot wait.
func (s *sender) run(cut, cutLate func()) {
	idle := time.NewTicker(idleInterval)
	defer idle.Stop()
	var swept time.Time
	for {
		if s.folder != "" && time.Since(swept) >= sweepInterval {
			if !s.sweep() {
				return
			}
			swept = time.Now()
		}
		select {
		case <-s.ctx.Done():
			return
		case <-idle.C:
			cut()
		case <-s.queue.urgent:
		}
		cutLate()
		spans, more := s.queue.peek()
		if len(spans) == 0 {
			continue
		}
		began := time.Now()
		if s.send(s.encoder, spans) != nil {
			return
		}
		s.queue.pop(len(spans))
		if more {
			s.queue.hurry()
		} else {
			time.Sleep(requestSpacing - time.Since(began))
		}
	}
}

// send is deliver, with a word on what the collector refuses.
func (s *sender) send(e *encoder, spans []span) error {
	refused, err := s.deliver(e.encode(spans))
	if refused {
		// If this is refused too, the gap in the sequence has to tell.
		_, err = s.deliver(e.encode(declareDropped(spans)))
	}
	return err
}

// deliver fails only once the sender is stopped. It gives up only on a refusal of the
// request's content, since a wrong token or route can be mended while the evidence waits.
func (s *sender) deliver(spans []sdktrace.ReadOnlySpan) (refused bool, err error) {
	if len(spans) == 0 {
		return false, nil
	}
	delays := backoff.NewExponentialBackOff()
	delays.InitialInterval, delays.MaxInterval = 100*time.Millisecond, maxRetryDelay
	return backoff.Retry(s.ctx, func() (bool, error) {
		err := s.exporter.ExportSpans(s.ctx, spans)
		if s.queue.takeDropped() {
			s.onDrop(errors.New("commitaudit: the buffer is full, so evidence is being dropped and will show as a blind spot"))
		}
		if contentRefused(err) {
			s.onRefusal(fmt.Errorf("commitaudit: the collector refused %d spans for good, so they are dropped and will show as a blind spot: %w", len(spans), err))
			return true, nil
		}
		if err != nil && s.ctx.Err() == nil {
			s.onFailure(fmt.Errorf("commitaudit: exporting evidence: %w", err))
		}
		if partlyAccepted(err) {
			err = nil
		}
		return false, err
	}, backoff.WithBackOff(delays), backoff.WithMaxElapsedTime(0))
}

// stop does not wait for run, which an exporter that ignores its context could hold forever.
func (s *sender) stop(ctx context.Context) error {
	s.cancel()
	if s.ownsExporter {
		return s.exporter.Shutdown(ctx)
	}
	return nil
}
