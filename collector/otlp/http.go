package otlp

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/commitaudit/commitaudit/schema"
)

const (
	tracesPath   = "/v1/traces"
	protobufType = "application/x-protobuf"
	jsonType     = "application/json"
)

// formats is keyed by media type.
var formats = map[string]struct {
	decode func([]byte) (schema.Batch, Tally, error)
	encode func(proto.Message) ([]byte, error)
}{
	protobufType: {DecodeProto, proto.Marshal},
	jsonType:     {decodeJSON, protojson.Marshal},
}

// HTTP serves POST /v1/traces.
func (r *Receiver) HTTP() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		mediaType, _, _ := mime.ParseMediaType(request.Header.Get("Content-Type"))
		answer, refused := r.exportHTTP(w, request, mediaType)
		code := http.StatusOK
		if refused != nil {
			code, answer = refused.httpCode, refused.status.Proto()
		}
		if _, known := formats[mediaType]; !known {
			mediaType = jsonType // Whoever sent this is more likely a person than an SDK.
		}
		body, err := formats[mediaType].encode(answer)
		if err != nil {
			r.log.Error("could not encode an OTLP response", "error", err)
		}
		w.Header().Set("Content-Type", mediaType)
		if code == http.StatusServiceUnavailable {
			w.Header().Set("Retry-After", strconv.Itoa(int(retryAfter.Seconds())))
		}
		w.WriteHeader(code)
		_, _ = w.Write(body) // A sender that misses the answer sends again.
	})
}

func (r *Receiver) exportHTTP(w http.ResponseWriter, request *http.Request, mediaType string) (proto.Message, *refusal) {
	format, known := formats[mediaType]
	encoding := strings.ToLower(request.Header.Get("Content-Encoding"))
	switch {
	case request.URL.Path != tracesPath:
		// Not logged: agents send metrics and logs to the same address by default.
		return nil, &refusal{http.StatusNotFound, status.Newf(codes.NotFound,
			"nothing is served at %.*q: send traces to %s", maxShown, request.URL.Path, tracesPath)}
	case request.Method != http.MethodPost:
		w.Header().Set("Allow", http.MethodPost)
		return nil, &refusal{http.StatusMethodNotAllowed, status.New(codes.Unimplemented, "send traces with POST")}
	case !known:
		return nil, r.refuse(http.StatusUnsupportedMediaType, codes.InvalidArgument,
			"Content-Type is %.*q, want %s or %s", maxShown, request.Header.Get("Content-Type"), protobufType, jsonType)
	case encoding != "" && encoding != "identity" && encoding != "gzip":
		return nil, r.refuse(http.StatusUnsupportedMediaType, codes.InvalidArgument,
			"Content-Encoding is %.*q, want gzip or none", maxShown, encoding)
	case request.ContentLength > maxRequestBytes:
		return nil, r.tooLarge()
	}

	body := newHeldBody(r.inFlight)
	defer body.release()
	// A wrapped ResponseWriter may offer no deadline. The server's own then applies.
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(r.readTimeout))
	if err := body.fill(w, request.Body, encoding == "gzip"); err != nil {
		return nil, r.unreadable(err)
	}
	batch, tally, err := format.decode(body.buffer.Bytes())
	if err != nil {
		return nil, r.badData(err)
	}
	return r.store(request.Context(), batch, tally)
}

func (r *Receiver) tooLarge() *refusal {
	return r.refuse(http.StatusRequestEntityTooLarge, codes.ResourceExhausted,
		"the request is larger than %d MiB: send fewer spans at a time", maxRequestBytes>>20)
}

func (r *Receiver) unreadable(err error) *refusal {
	_, overLimit := errors.AsType[*http.MaxBytesError](err)
	switch {
	case overLimit:
		return r.tooLarge()
	case errors.Is(err, errBusy):
		return r.busy()
	case errors.Is(err, os.ErrDeadlineExceeded):
		return retryLater("the request took too long to arrive")
	default:
		return r.badData(fmt.Errorf("cannot read the body: %w", err))
	}
}

var errBusy = errors.New("too many bytes in flight")

// heldBody is a request body that counts against the bytes in flight. It is
// charged as it arrives, so a Content-Length alone reserves nothing.
type heldBody struct {
	buffer   bytes.Buffer
	inFlight *semaphore.Weighted
	inflater gzip.Reader
	window   [32 << 10]byte
}

var heldBodies = sync.Pool{New: func() any { return new(heldBody) }}

func newHeldBody(inFlight *semaphore.Weighted) *heldBody {
	body := heldBodies.Get().(*heldBody)
	body.inFlight = inFlight
	return body
}

func (b *heldBody) fill(w http.ResponseWriter, source io.ReadCloser, gzipped bool) error {
	source = http.MaxBytesReader(w, source, maxRequestBytes)
	if gzipped {
		if err := b.inflater.Reset(source); err != nil {
			return fmt.Errorf("it does not start as gzip data: %w", err)
		}
		source = http.MaxBytesReader(w, &b.inflater, maxRequestBytes)
	}
	_, err := io.CopyBuffer(b, source, b.window[:])
	return err
}

func (b *heldBody) Write(p []byte) (int, error) {
	if !b.inFlight.TryAcquire(int64(len(p))) {
		return 0, errBusy
	}
	return b.buffer.Write(p)
}

func (b *heldBody) release() {
	const maxPooled = 4 << 20
	b.inFlight.Release(int64(b.buffer.Len()))
	if b.buffer.Cap() <= maxPooled {
		b.buffer.Reset()
		heldBodies.Put(b)
	}
}
