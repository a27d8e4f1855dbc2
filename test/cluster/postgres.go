package cluster

import (
	"context"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
)

// PostgresUser may connect to 127.0.0.1:5432 with any password.
const PostgresUser = "postgres"

// CreateDatabase makes an empty database in a real PostgreSQL, which starts on first use.
func (c *Cluster) CreateDatabase(ctx context.Context, name string) error {
	if err := c.postgres(); err != nil {
		return err
	}
	return c.postgresClient(ctx, "createdb", "--", name).Err()
}

func (c *Cluster) postgresClient(ctx context.Context, program string, args ...string) Result {
	args = append([]string{"--host=127.0.0.1", "--username=" + PostgresUser}, args...)
	return Run(exec.CommandContext(ctx, filepath.Join(c.Programs.Postgres, program), args...))
}

func (c *Cluster) startPostgres() error {
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	// PostgreSQL refuses to run as root.
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return err
	}
	id, err := strconv.Atoi(nobody.Uid)
	if err != nil {
		return err
	}
	data := filepath.Join(stateDir, "postgres")
	if err := os.Mkdir(data, 0o700); err != nil {
		return err
	}
	if err := os.Chown(data, id, id); err != nil {
		return err
	}
	command := func(program string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(c.Programs.Postgres, program), append([]string{"-D", data}, args...)...)
		cmd.Dir = data
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(id), Gid: uint32(id)}}
		return cmd
	}
	if err := Run(command("initdb", "--auth=trust", "--no-sync", "--no-locale", "--encoding=UTF8", "--username="+PostgresUser)).Err(); err != nil {
		return err
	}
	// The server is killed with the cluster, and would leave POSIX shared memory behind in the host's /dev/shm.
	server, err := Start(command("postgres", "-h", "127.0.0.1", "-k", data, "-c", "dynamic_shared_memory_type=sysv"),
		filepath.Join(c.Logs, "postgres.log"))
	if err != nil {
		return err
	}
	return server.Await(ctx, func() error { return c.postgresClient(ctx, "pg_isready").Err() })
}
