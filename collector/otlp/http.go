package otlp

import (
	"fmt"
	"mime"
	"net/http"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

const (
	tracesPath   = "/v1/traces"
	protobufType = "application/x-protobuf"
	jsonType     = "application/json"
)

// formats is keyed by media type.
var formats = map[string]struct {
	decode decoder
	encode func(proto.Message) ([]byte, error)
}{
	protobufType: {decodeProto, proto.Marshal},
	jsonType:     {decodeJSONWithin, protojson.Marshal},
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
		return nil, r.refuse(Unsupported, fmt.Sprintf("Content-Type is %.*q, want %s or %s", maxShown, request.Header.Get("Content-Type"), protobufType, jsonType))
	case encoding != "" && encoding != "identity" && encoding != "gzip":
		return nil, r.refuse(Unsupported, fmt.Sprintf("Content-Encoding is %.*q, want gzip or none", maxShown, encoding))
	case request.ContentLength > maxRequestBytes:
		return nil, r.unreadable(errTooManyBytes)
	}

	held := &share{inFlight: r.inFlight}
	defer held.release()
	// A wrapped ResponseWriter may offer no deadline. The server's own then applies.
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(r.readTimeout))
	content := newBody()
	fill := content.fill
	if encoding == "gzip" {
		fill = content.inflate
	}
	if err := fill(http.MaxBytesReader(w, request.Body, maxRequestBytes), held); err != nil {
		return nil, r.unreadable(fmt.Errorf("cannot read the body: %w", err))
	}
	return r.export(request.Context(), content, held, format.decode)
}
