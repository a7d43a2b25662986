package kafkatest

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/commitaudit/commitaudit/test/must"
)

const childVariable = "KAFKATEST_CHILD"

// TestChild is the test binary that the other tests start. It lives as long as its stdin.
func TestChild(t *testing.T) {
	if os.Getenv(childVariable) == "" {
		t.Skip("runs only as a child of another test")
	}
	defer Stop()
	fmt.Println(Brokers(t)[0])
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func child(t *testing.T, env ...string) *exec.Cmd {
	t.Helper()
	binary, err := os.Executable()
	must.Succeed(t, err)
	cmd := exec.CommandContext(t.Context(), binary, "-test.run=^TestChild$")
	cmd.Env = append(append(os.Environ(), childVariable+"=1"), env...)
	return cmd
}

func TestBrokerServesUntilItsTestBinaryIsKilled(t *testing.T) {
	requireTools(t)
	cmd := child(t, "TMPDIR="+t.TempDir())
	must.Get(cmd.StdinPipe())
	stdout, err := cmd.StdoutPipe()
	must.Succeed(t, err)
	must.Succeed(t, cmd.Start())
	output := bufio.NewReader(stdout)
	line, _ := output.ReadString('\n')
	address := strings.TrimSpace(line)
	if !strings.HasPrefix(address, "127.0.0.1:") {
		rest, _ := io.ReadAll(output)
		t.Fatalf("no address in: %s%s", line, rest)
	}

	client := Client(t, []string{address})
	topic := CreateTopic(t, client, 2, nil)
	Produce(t, client, topic, 1, 7)
	ends, err := kadm.NewClient(client).ListEndOffsets(t.Context(), topic)
	must.Succeed(t, err)
	assert.Equal(t, []int64{0, 7}, []int64{ends[topic][0].Offset, ends[topic][1].Offset}, "log ends")

	must.Succeed(t, cmd.Process.Kill())
	_ = cmd.Wait()
	Eventually(t, "the broker to die", func() bool {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
		if err == nil {
			_ = conn.Close()
		}
		return err != nil
	})
}

func TestMissingToolsSkipExceptInCI(t *testing.T) {
	for ci, want := range map[string]string{"": "--- SKIP", "true": "--- FAIL"} {
		cmd := child(t, "PATH="+t.TempDir(), "CI="+ci)
		cmd.Args = append(cmd.Args, "-test.v")
		output, _ := cmd.CombinedOutput()
		assert.Contains(t, string(output), want, "CI=%q", ci)
		assert.Contains(t, string(output), "and Maven", "CI=%q", ci)
	}
}
