package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/pressly/goose/v3"

	"github.com/commitaudit/commitaudit/schema"
)

const (
	versionTable     = "commitaudit_migrations"
	migrationsFolder = "migrations"
	migrationLock    = "migration"
	unknownTable     = 60
	// oldestFormat is the number of the first migration.
	oldestFormat = 8
)

var errOlderFormat = errors.New("this database holds no commitaudit store, or an older one: serve and import set it up")

// Migrate creates the tables and views, or brings them up to date. It leaves a newer version's store untouched.
// Processes that start together take turns.
func (s *Store) Migrate(ctx context.Context) error {
	attempt := s.migrate
	if s.isFront() {
		attempt = s.migrateCluster
	}
	for {
		if err := attempt(ctx); !errors.Is(err, ErrLocked) {
			return err
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func (s *Store) migrate(ctx context.Context) error {
	if err := s.CheckFormat(ctx); !errors.Is(err, errOlderFormat) {
		return err
	}
	ctx, release, err := s.lock(ctx, migrationLock)
	if err != nil {
		return err
	}
	defer release()
	// The last holder may have been of a newer version.
	if err := s.CheckFormat(ctx); !errors.Is(err, errOlderFormat) {
		return err
	}
	if err := runMigrations(ctx, s.options, schema.Migrations); err != nil {
		return err
	}
	return s.refreshHealth(ctx, justWritten{})
}

// runMigrations takes files laid out as schema.Migrations is.
func runMigrations(ctx context.Context, options *clickhouse.Options, files fs.FS) error {
	files, err := fs.Sub(files, migrationsFolder)
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectClickHouse, clickhouse.OpenDB(options), files, goose.WithTableName(versionTable))
	if err != nil {
		return err
	}
	defer provider.Close()
	if _, err := provider.Up(ctx); err != nil {
		return fmt.Errorf("migrate the store: %w", cmp.Or(missingRights(ctx, options), err))
	}
	return nil
}

// missingRights is nil unless the account is known to be unfit to migrate. A refusal
// closes the connection, and goose reports only its last retry on that.
func missingRights(ctx context.Context, options *clickhouse.Options) error {
	s, err := newStore(options)
	if err != nil {
		return nil
	}
	defer s.Close()
	account := Condition{Missing: true}
	_ = s.checkRights(ctx, &account) // What it has not found out stays unset.
	switch {
	case len(account.Denied) > 0:
		return fmt.Errorf("the ClickHouse account lacks these grants: %s", strings.Join(account.Denied, ", "))
	case account.ReadOnly:
		return errors.New("the ClickHouse account has the setting readonly")
	}
	return nil
}

// CheckFormat fails unless the store has this version's format. It only reads.
func (s *Store) CheckFormat(ctx context.Context) error {
	stored, err := s.format(ctx, s.options.Auth.Database)
	if err != nil {
		return err
	}
	return compareFormat(stored)
}

// format is 0 where no migration has run.
func (s *Store) format(ctx context.Context, database string) (stored int64, err error) {
	err = s.conn.QueryRow(ctx, "SELECT max(version_id) FROM "+quoted(database)+"."+versionTable).Scan(&stored)
	if err != nil && !hasCode(err, unknownTable) && !hasCode(err, unknownDatabase) {
		return 0, fmt.Errorf("read the store's format: %w", err)
	}
	return stored, nil
}

func compareFormat(stored int64) error {
	migrations, err := schema.Migrations.ReadDir(migrationsFolder)
	if err != nil {
		return err
	}
	known, err := goose.NumericComponent(migrations[len(migrations)-1].Name())
	switch {
	case err != nil:
		return err
	case stored > 0 && stored < oldestFormat:
		return fmt.Errorf("the store has format %d, which no release has used and this one cannot upgrade: start with a new database or data folder", stored)
	case stored < known:
		return errOlderFormat
	case stored > known:
		return fmt.Errorf("the store has format %d, but this commitaudit knows only up to %d: upgrade it", stored, known)
	}
	return nil
}
