// Command bundle puts the embedded ClickHouse of a platform into a folder, for a release archive or an image.
package main

import (
	"context"
	"errors"
	"io"
	"log"
	"os"
	"path/filepath"

	"github.com/commitaudit/commitaudit/internal/engine"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: bundle GOOS/GOARCH DIR")
	}
	if err := bundle(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func bundle(platform, dir string) error {
	library, err := engine.FetchLibrary(context.Background(), platform, os.Stderr)
	if err != nil {
		return err
	}
	from, err := os.Open(library)
	if err != nil {
		return err
	}
	defer from.Close()
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	to, err := os.Create(filepath.Join(dir, filepath.Base(library)))
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Close())
}
