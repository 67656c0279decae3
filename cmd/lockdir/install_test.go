package main

import (
	"bytes"
	"flag"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/mod/module"
	"golang.org/x/mod/zip"
)

var install = flag.Bool("install", false, "run the tests that install the module as a user would")

var release = module.Version{Path: "github.com/lockdir/lockdir", Version: "v0.1.0"}

const importer = `package main

import (
	"context"
	"fmt"

	"github.com/lockdir/lockdir"
)

func main() {
	locks, err := lockdir.OpenDefault()
	if err != nil {
		panic(err)
	}
	lease, err := locks.Acquire(context.Background(), "k", lockdir.SkipIfBusy())
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println("token", lease.Token(), lease.Release())
}
`

// user is somebody outside the checkout, with an empty module cache and no network.
// This machine's module cache is their proxy for the dependencies.
type user struct {
	*testing.T
	home, dependencies, zip string
	env                     []string
}

func newUser(t *testing.T) *user {
	if !*install {
		t.Skip("needs -install")
	}
	t.Parallel()
	u := &user{T: t, home: t.TempDir()}
	u.dependencies = fileURL(filepath.Join(strings.TrimSpace(u.run(".", "go", "env", "GOMODCACHE")), "cache", "download"))
	u.env = []string{
		"GOMODCACHE=" + u.path("modules"), "GOBIN=" + u.path("bin"), "LOCKDIR=" + u.path("locks"),
		"GOFLAGS=-modcacherw -trimpath", "GOENV=off", "GOWORK=off", "GOTOOLCHAIN=local", "GOSUMDB=off", "GOPRIVATE=", "GONOPROXY=",
		"GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + u.path("gitconfig"),
	}
	var archive bytes.Buffer
	must(t, zip.CreateFromDir(&archive, release, filepath.Join("..", "..")))
	u.zip = u.write("module.zip", archive.String())
	return u
}

func fileURL(path string) string {
	return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}).String()
}

func (u *user) path(name string) string { return filepath.Join(u.home, name) }

func (u *user) write(name, content string) (path string) {
	path = u.path(name)
	must(u, os.MkdirAll(filepath.Dir(path), 0o700))
	must(u, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (u *user) run(dir string, argv ...string) string {
	u.Helper()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), u.env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		u.Fatalf("%q: %v\n%s", argv, err, out)
	}
	return string(out)
}

func (u *user) want(pattern string, argv ...string) {
	u.Helper()
	if out := u.run(u.home, argv...); !regexp.MustCompile(pattern).MatchString(out) {
		u.Errorf("%q printed %q, want %s", argv, out, pattern)
	}
}

// installAndUse installs the command, builds a program on the library, and has
// them meet at one key.
func (u *user) installAndUse() {
	u.run(u.home, "go", "install", release.Path+"/cmd/lockdir@latest")
	project := filepath.Dir(u.write("app/main.go", importer))
	u.run(project, "go", "mod", "init", "example.com/app")
	u.run(project, "go", "get", release.Path)
	u.run(project, "go", "install", ".")
	command, app := u.path("bin/lockdir"), u.path("bin/app")
	u.want(`^lockdir version `+release.Version+`\n$`, command, "--version")
	u.want(`^token \d+ <nil>\n$`, app)
	u.want(`busy: held by pid \d+ \(lockdir\S*, "app"`, command, "run", "k", "--", app)
}

func TestInstallFromAModuleZip(t *testing.T) {
	u := newUser(t)
	versions := filepath.Join("proxy", release.Path, "@v")
	goMod, err := os.ReadFile(filepath.Join("..", "..", "go.mod"))
	must(t, err)
	u.write(filepath.Join(versions, "list"), release.Version+"\n")
	u.write(filepath.Join(versions, release.Version+".info"), `{"Version":"`+release.Version+`"}`)
	u.write(filepath.Join(versions, release.Version+".mod"), string(goMod))
	must(t, os.Rename(u.zip, u.path(filepath.Join(versions, release.Version+".zip"))))
	u.env = append(u.env, "GOPROXY="+fileURL(u.path("proxy"))+","+u.dependencies)
	u.installAndUse()
}

func TestInstallFromAGitURL(t *testing.T) {
	u := newUser(t)
	repo := u.path("repo")
	must(t, zip.Unzip(repo, release, u.zip))
	u.write("gitconfig", "[user]\nname = test\nemail = test@example.com\n"+
		`[url "`+fileURL(repo)+`"]`+"\ninsteadOf = https://"+release.Path+"\n")
	for _, step := range []string{"init", "add .", "commit -m release", "tag " + release.Version} {
		u.run(repo, strings.Fields("git "+step)...)
	}
	u.env = append(u.env, "GOPROXY="+u.dependencies, "GONOPROXY="+release.Path)
	u.installAndUse()

	u.run(u.home, "git", "clone", fileURL(repo), "clone")
	must(t, os.RemoveAll(u.path("bin")))
	u.run(u.path("clone"), "go", "install", "./cmd/lockdir")
	u.want(`\nk +held`, u.path("bin/lockdir"), "run", "k", "--", u.path("bin/lockdir"), "status")
}
