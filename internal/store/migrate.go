package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/pressly/goose/v3"

	"github.com/commitaudit/commitaudit/schema"
)

const (
	versionTable = "commitaudit_migrations"
	unknownTable = 60
)

var errOlderFormat = errors.New("this database holds no commitaudit store, or an older one: serve and import set it up")

// Migrate creates the tables and views, or brings them up to date. It leaves a newer version's store untouched.
// Processes that start together take turns.
func (s *Store) Migrate(ctx context.Context) error {
	for {
		if err := s.CheckFormat(ctx); !errors.Is(err, errOlderFormat) {
			return err
		}
		if err := s.migrate(ctx); !errors.Is(err, ErrLocked) {
			return err
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func (s *Store) migrate(ctx context.Context) error {
	ctx, release, err := s.lock(ctx, "migration")
	if err != nil {
		return err
	}
	defer release()
	files, err := fs.Sub(schema.Migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectClickHouse, clickhouse.OpenDB(s.options), files, goose.WithTableName(versionTable))
	if err != nil {
		return err
	}
	defer provider.Close()
	if _, err := provider.Up(ctx); err != nil {
		return fmt.Errorf("migrate the store: %w", err)
	}
	return nil
}

// CheckFormat fails unless the store has this version's format. It only reads.
func (s *Store) CheckFormat(ctx context.Context) error {
	migrations, err := schema.Migrations.ReadDir("migrations")
	if err != nil {
		return err
	}
	known, err := goose.NumericComponent(migrations[len(migrations)-1].Name())
	if err != nil {
		return err
	}
	var stored int64
	err = s.conn.QueryRow(ctx, "SELECT max(version_id) FROM "+versionTable).Scan(&stored)
	switch {
	case err != nil && !hasCode(err, unknownTable):
		return fmt.Errorf("read the store's format: %w", err)
	case stored < known:
		return errOlderFormat
	case stored > known:
		return fmt.Errorf("the store has format %d, but this commitaudit knows only up to %d: upgrade it", stored, known)
	}
	return nil
}
