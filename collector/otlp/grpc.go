package otlp

import (
	"context"
	"time"

	coltracepb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding"
	_ "google.golang.org/grpc/encoding/gzip" // OTLP servers must accept gzip.
	protocodec "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"
)

// maxGRPCReaders bounds the messages being read at once. gRPC tells a message's
// size only after reading it, too late for the limit on bytes in flight.
const maxGRPCReaders = 8

// GRPC returns a new server of the OTLP trace service. The caller serves and stops it.
func (r *Receiver) GRPC() *grpc.Server {
	server := grpc.NewServer(
		grpc.ForceServerCodecV2(rawCodec{encoding.GetCodecV2(protocodec.Name)}),
		grpc.MaxRecvMsgSize(maxRequestBytes),
		grpc.InTapHandle(withAbort),
	)
	server.RegisterService(&grpc.ServiceDesc{
		ServiceName: coltracepb.TraceService_ServiceDesc.ServiceName,
		Methods: []grpc.MethodDesc{{
			MethodName: "Export",
			Handler: func(_ any, ctx context.Context, read func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
				return r.exportGRPC(ctx, read)
			},
		}},
	}, nil)
	return server
}

func (r *Receiver) exportGRPC(ctx context.Context, read func(any) error) (*coltracepb.ExportTraceServiceResponse, error) {
	body, err := r.readGRPC(ctx, read)
	if err != nil {
		return nil, err
	}
	defer r.inFlight.Release(int64(body.Len()))
	batch, tally, err := DecodeProto(body.ReadOnlyData())
	body.Free()
	if err != nil {
		return nil, r.badData(err).status.Err()
	}
	response, refused := r.store(ctx, batch, tally)
	if refused != nil {
		return nil, refused.status.Err()
	}
	return response, nil
}

// readGRPC returns the request's bytes, counted as in flight.
func (r *Receiver) readGRPC(ctx context.Context, read func(any) error) (mem.Buffer, error) {
	if err := r.grpcReaders.Acquire(ctx, 1); err != nil {
		return nil, status.FromContextError(err).Err()
	}
	defer r.grpcReaders.Release(1)
	defer time.AfterFunc(r.readTimeout, ctx.Value(abortKey{}).(context.CancelFunc)).Stop()

	var message rawMessage
	err := read(&message)
	switch {
	case err != nil:
		if message.body != nil {
			message.body.Free()
		}
		if status.Code(err) == codes.ResourceExhausted || status.Code(err) == codes.Internal {
			r.logRefusal(status.Convert(err).Message())
		}
		return nil, err
	case !r.inFlight.TryAcquire(int64(message.body.Len())):
		message.body.Free()
		return nil, r.busy().status.Err()
	}
	return message.body, nil
}

type abortKey struct{}

// withAbort lets a handler interrupt its own read. Only a context made here reaches the transport.
func withAbort(ctx context.Context, _ *tap.Info) (context.Context, error) {
	ctx, abort := context.WithCancel(ctx)
	return context.WithValue(ctx, abortKey{}, abort), nil
}

// rawMessage is a request that is still bytes.
type rawMessage struct{ body mem.Buffer }

// rawCodec hands a rawMessage its bytes, and is the usual codec for any other message.
type rawCodec struct{ encoding.CodecV2 }

func (c rawCodec) Unmarshal(data mem.BufferSlice, into any) error {
	message, raw := into.(*rawMessage)
	if !raw {
		return c.CodecV2.Unmarshal(data, into)
	}
	if message.body != nil {
		// gRPC is about to refuse a second message in a unary call.
		message.body.Free()
	}
	message.body = data.MaterializeToBuffer(mem.DefaultBufferPool())
	return nil
}
