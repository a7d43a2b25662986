package otlp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	coltracepb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding"
	protocodec "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"
)

const (
	// maxGRPCReaders bounds the messages being read at once. gRPC tells a message's
	// size only after reading it, too late for the limit on bytes in flight.
	maxGRPCReaders = 8
	// maxGRPCWaiting bounds the calls that wait to be read, each with up to streamBuffer bytes.
	maxGRPCWaiting = 256
	streamBuffer   = 256 << 10
	// grpcWorkers keep their grown stacks from call to call. More calls than that get goroutines of their own.
	grpcWorkers = 64
)

// GRPC returns a new server of the OTLP trace service. The caller serves and stops it.
func (r *Receiver) GRPC(options ...grpc.ServerOption) *grpc.Server {
	server := grpc.NewServer(append([]grpc.ServerOption{
		grpc.ForceServerCodecV2(rawCodec{encoding.GetCodecV2(protocodec.Name)}),
		grpc.RPCDecompressor(keepGzip{}), //nolint:staticcheck // Its successor is a registry for the whole process.
		grpc.MaxRecvMsgSize(maxRequestBytes),
		grpc.MaxHeaderListSize(64 << 10),
		grpc.StaticStreamWindowSize(streamBuffer),
		grpc.StaticConnWindowSize(16 << 20),
		grpc.NumStreamWorkers(grpcWorkers),
		grpc.InTapHandle(withAbort),
	}, options...)...)
	server.RegisterService(&grpc.ServiceDesc{
		ServiceName: coltracepb.TraceService_ServiceDesc.ServiceName,
		Methods: []grpc.MethodDesc{{
			MethodName: "Export",
			Handler: func(_ any, ctx context.Context, read func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) {
				export := func(ctx context.Context, _ any) (any, error) { return r.exportGRPC(ctx, read) }
				if intercept == nil {
					return export(ctx, nil)
				}
				// An interceptor gets no message, so that it can refuse a call before it is read.
				return intercept(ctx, nil, &grpc.UnaryServerInfo{FullMethod: exportMethod}, export)
			},
		}},
	}, nil)
	return server
}

var exportMethod = "/" + coltracepb.TraceService_ServiceDesc.ServiceName + "/Export"

func (r *Receiver) exportGRPC(ctx context.Context, read func(any) error) (*coltracepb.ExportTraceServiceResponse, error) {
	held := &share{inFlight: r.inFlight}
	defer held.release()
	var message rawMessage
	err := r.readGRPC(ctx, read, &message, held)
	if err != nil {
		message.data.Free()
		return nil, err
	}
	content := newBody()
	err = content.take(message.data, held)
	message.data.Free()
	if err != nil {
		return nil, r.unreadable(fmt.Errorf("cannot read the message: %w", err)).status.Err()
	}
	response, refused := r.export(ctx, content, held, decodeProto)
	if refused != nil {
		return nil, refused.status.Err()
	}
	return response, nil
}

// readGRPC counts the message as in flight before it lets another be read.
func (r *Receiver) readGRPC(ctx context.Context, read func(any) error, message *rawMessage, held *share) error {
	if !r.grpcWaiting.TryAcquire(1) {
		return r.unreadable(errBusy).status.Err()
	}
	err := r.grpcReaders.Acquire(ctx, 1)
	r.grpcWaiting.Release(1)
	if err != nil {
		return status.FromContextError(err).Err()
	}
	defer r.grpcReaders.Release(1)
	timeout := time.AfterFunc(r.readTimeout, ctx.Value(abortKey{}).(context.CancelFunc))
	err = read(message)
	// After a failed read gRPC has answered already, so a refusal is only counted.
	switch inTime := timeout.Stop(); {
	case err == nil && held.resize(message.data.Len()) != nil:
		return r.unreadable(errBusy).status.Err()
	case err == nil:
	case !inTime:
		r.unreadable(os.ErrDeadlineExceeded)
	case status.Code(err) == codes.ResourceExhausted:
		r.unreadable(errTooManyBytes)
	case status.Code(err) == codes.Internal:
		r.refuse(Malformed, status.Convert(err).Message())
	}
	return err
}

type abortKey struct{}

// withAbort lets a handler interrupt its own read. Only a context made here reaches the transport.
func withAbort(ctx context.Context, _ *tap.Info) (context.Context, error) {
	ctx, abort := context.WithCancel(ctx)
	return context.WithValue(ctx, abortKey{}, abort), nil
}

// keepGzip leaves a message compressed, so that it is inflated within the limit on bytes in flight.
type keepGzip struct{}

func (keepGzip) Type() string { return "gzip" }

func (keepGzip) Do(r io.Reader) ([]byte, error) {
	compressed := make([]byte, r.(*mem.Reader).Remaining())
	if _, err := io.ReadFull(r, compressed); err != nil {
		return nil, err
	}
	if !bytes.HasPrefix(compressed, gzipMagic) {
		return nil, errors.New("it does not start as gzip data")
	}
	return compressed, nil
}

// gzipMagic starts no protobuf message and no JSON text.
var gzipMagic = []byte{0x1f, 0x8b}

// rawMessage is a request that is still bytes.
type rawMessage struct{ data mem.BufferSlice }

// rawCodec hands a rawMessage its bytes, and is the usual codec for any other message.
type rawCodec struct{ encoding.CodecV2 }

func (c rawCodec) Unmarshal(data mem.BufferSlice, into any) error {
	message, raw := into.(*rawMessage)
	if !raw {
		return c.CodecV2.Unmarshal(data, into)
	}
	// gRPC reads a second message of a unary call before it refuses it.
	message.data.Free()
	data.Ref()
	message.data = data
	return nil
}

// take copies a message from its frames, or inflates one that keepGzip has left whole.
func (b *body) take(data mem.BufferSlice, held *share) error {
	if len(data) == 1 && bytes.HasPrefix(data[0].ReadOnlyData(), gzipMagic) {
		return b.inflate(bytes.NewReader(data[0].ReadOnlyData()), held)
	}
	b.bytes = slices.Grow(b.bytes, data.Len())[:data.Len()]
	data.CopyTo(b.bytes)
	return nil
}
