package services

import (
	"context"
	"os/exec"
	"path/filepath"
)

// DuckDB returns the path of DuckDB's program, with which tests read Parquet as an outsider would.
func DuckDB(ctx context.Context, o Options) (string, error) {
	if program, err := exec.LookPath("duckdb"); err == nil {
		return program, nil
	}
	dir, err := o.fetchConda(ctx, condaPackage{title: "DuckDB", folder: "duckdb-cli", spec: "duckdb-cli", otherwise: "put its program, duckdb, on the PATH"})
	return filepath.Join(dir, "bin", "duckdb"), err
}
