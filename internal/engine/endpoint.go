package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
)

// The database, and the accounts in users.xml.
const (
	database = "commitaudit"
	writer   = "writer"
	reader   = "reader"
)

// endpoint is how to reach one run of the engine. Every run has new
// passwords, so an endpoint that outlived its engine opens nothing.
type endpoint struct {
	Port           int    `json:"port"`
	WriterPassword string `json:"writer_password"`
	ReaderPassword string `json:"reader_password"`
}

func (e endpoint) dsn(user, password string) string {
	return fmt.Sprintf("clickhouse://%s:%s@127.0.0.1:%d/%s", user, password, e.Port, database)
}

// exec runs one statement as the writer, outside any database.
func (e endpoint) exec(ctx context.Context, statement string) error {
	conn, err := clickhouse.Open(&clickhouse.Options{
		Addr: []string{fmt.Sprintf("127.0.0.1:%d", e.Port)},
		Auth: clickhouse.Auth{Username: writer, Password: e.WriterPassword},
	})
	if err != nil {
		return err
	}
	defer conn.Close()
	return conn.Exec(ctx, statement)
}

func (e endpoint) answers(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	return e.exec(ctx, "SELECT 1")
}

func (f folder) writeEndpoint(e endpoint) error {
	data, err := json.Marshal(e)
	if err != nil {
		return err
	}
	return f.write(endpointFile, data)
}

func (f folder) readEndpoint() (e endpoint, err error) {
	data, err := os.ReadFile(f.path(endpointFile))
	if err == nil {
		err = json.Unmarshal(data, &e)
	}
	return e, err
}
