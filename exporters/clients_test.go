package exporters

import (
	"crypto/tls"
	"flag"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/commitaudit/commitaudit/exporters/internal/suite"
	"github.com/commitaudit/commitaudit/test/kafkatest"
)

// The clients that need no cgo are tested here together, so that they share one broker.
func TestMain(m *testing.M) {
	// The tests mostly wait. A -parallel on the command line still wins.
	_ = flag.Set("test.parallel", "8")
	defer kafkatest.Stop()
	m.Run()
}

func TestClients(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ sound, early suite.Consumer }{
		"franz-go":           {franzGo(false), franzGo(true)},
		"sarama":             {saramaConsumer{}.consume, saramaConsumer{early: true}.consume},
		"sarama cooperative": {saramaConsumer{cooperative: true}.consume, saramaConsumer{cooperative: true, early: true}.consume},
		"kafka-go":           {kafkaGoConsumer{}.consume, kafkaGoConsumer{early: true}.consume},
		"kafka-go interval":  {kafkaGoConsumer{commitInterval: interval}.consume, kafkaGoConsumer{commitInterval: interval, early: true}.consume},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			suite.Run(t, c.sound, c.early)
		})
	}
}

func TestCommitsAreReadAboveTLS(t *testing.T) {
	t.Parallel()
	certified := httptest.NewTLSServer(nil) // for its certificate, which names 127.0.0.1
	certified.Close()
	trusting := &tls.Config{RootCAs: certified.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs}
	for name, consume := range map[string]suite.Consumer{
		"sarama":   saramaConsumer{tls: trusting}.consume,
		"kafka-go": kafkaGoConsumer{tls: trusting}.consume,
	} {
		t.Run(name, func(t *testing.T) {
			broker := kfake.MustCluster(kfake.NumBrokers(1), kfake.TLS(&tls.Config{Certificates: certified.TLS.Certificates}))
			t.Cleanup(broker.Close)
			r := suite.NewRig(t, broker.ListenAddrs(), 1, kgo.DialTLSConfig(trusting))
			r.Produce(5)
			r.Consume("a", consume, func(int32, int64) error { return nil })
			r.CheckClean()
		})
	}
}
