package recorder

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	protocolGRPC     = "grpc"
	protocolProtobuf = "http/protobuf"
	protocolJSON     = "http/json"
)

// destination is where evidence goes. An empty url leaves it to the exporter,
// which reads the endpoint from the environment as it does headers and TLS.
type destination struct{ protocol, url string }

func findDestination(options Options) (destination, error) {
	d := destination{protocol: cmp.Or(options.Protocol, otlpVariable("PROTOCOL"), protocolProtobuf)}
	if d.protocol != protocolGRPC && d.protocol != protocolProtobuf && d.protocol != protocolJSON {
		return d, fmt.Errorf("OTLP protocol %q is none of %s, %s and %s", d.protocol, protocolProtobuf, protocolJSON, protocolGRPC)
	}
	// The exporters' own default is TLS, which `commitaudit serve` does not speak by default.
	endpoint := "http://127.0.0.1:4318"
	if d.protocol == protocolGRPC {
		endpoint = "http://127.0.0.1:4317"
	}
	fromEnvironment := options.Endpoint == "" && otlpVariable("ENDPOINT") != ""
	if fromEnvironment && d.protocol == protocolGRPC {
		return d, nil // gRPC has more forms of address than URLs.
	}
	u, err := url.Parse(cmp.Or(options.Endpoint, otlpVariable("ENDPOINT"), endpoint))
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		// The value is left out because it may hold a password.
		return d, errors.New("the OTLP endpoint must be a URL such as http://host:4318 or https://host:4318")
	}
	if fromEnvironment {
		return d, nil
	}
	if d.protocol != protocolGRPC && strings.Trim(u.Path, "/") == "" {
		u.Path = "/v1/traces"
	}
	d.url = u.String()
	return d, nil
}

func otlpVariable(name string) string {
	return cmp.Or(strings.TrimSpace(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name)), strings.TrimSpace(os.Getenv("OTEL_EXPORTER_OTLP_"+name)))
}

// newOTLPClient leaves retries to the sender, because the exporters' own give up in silence.
func newOTLPClient(d destination) otlptrace.Client {
	if d.protocol == protocolGRPC {
		reconnect := grpc.ConnectParams{Backoff: backoff.DefaultConfig, MinConnectTimeout: 20 * time.Second}
		reconnect.Backoff.MaxDelay = maxRetryDelay
		settings := []otlptracegrpc.Option{
			otlptracegrpc.WithRetry(otlptracegrpc.RetryConfig{}),
			otlptracegrpc.WithDialOption(grpc.WithConnectParams(reconnect)),
		}
		if d.url != "" {
			settings = append(settings, otlptracegrpc.WithEndpointURL(d.url))
		}
		return otlptracegrpc.NewClient(settings...)
	}
	encoding := otlptracehttp.EncodingProtobuf
	if d.protocol == protocolJSON {
		encoding = otlptracehttp.EncodingJSON
	}
	settings := []otlptracehttp.Option{otlptracehttp.WithRetry(otlptracehttp.RetryConfig{}), otlptracehttp.WithEncoding(encoding)}
	if d.url != "" {
		settings = append(settings, otlptracehttp.WithEndpointURL(d.url))
	}
	return otlptracehttp.NewClient(settings...)
}

// httpRefusal reads the status from the HTTP exporter's text, the only place that has it.
var httpRefusal = regexp.MustCompile(`^traces export: failed to send to \S+: (400|413)\b`)

// contentRefused recognizes an answer that the same request would always get.
func contentRefused(err error) bool {
	if err == nil {
		return false
	}
	switch answer := status.Convert(err); answer.Code() {
	case codes.InvalidArgument:
		return true
	case codes.ResourceExhausted:
		return !slices.ContainsFunc(answer.Details(), func(detail any) bool {
			_, throttled := detail.(*errdetails.RetryInfo)
			return throttled
		})
	default:
		return httpRefusal.MatchString(err.Error())
	}
}

// partlyAccepted recognizes OTLP's partial success, whose error type the exporters keep internal.
func partlyAccepted(err error) bool {
	var typed interface{ ErrorType() string }
	return errors.As(err, &typed) && typed.ErrorType() == "rejected"
}
