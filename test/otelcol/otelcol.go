// Package otelcol builds a stock OpenTelemetry Collector.
package otelcol

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

//go:embed manifest.yaml
var manifest []byte

// Build writes the sources and the binary, otelcol, to a folder.
func Build(ctx context.Context, dir string) error {
	config := filepath.Join(dir, "manifest.yaml")
	if err := os.WriteFile(config, manifest, 0o600); err != nil {
		return err
	}
	builder := exec.CommandContext(ctx, "go", "run", "go.opentelemetry.io/collector/cmd/builder@v0.165.0", "--config", config)
	builder.Env = append(os.Environ(), "dist.output_path="+dir)
	if output, err := builder.CombinedOutput(); err != nil {
		return fmt.Errorf("build the Collector: %w\n%s", err, output)
	}
	return nil
}
