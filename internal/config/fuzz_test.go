package config

import (
	"errors"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/problem"
)

func TestAFilePastTheLimitsIsRefused(t *testing.T) {
	for name, text := range map[string]string{
		"arrays": "a = " + strings.Repeat("[", 50_000), "tables": "a = " + strings.Repeat("{a=", 50_000),
		"dots": strings.Repeat("a.", 50_000) + "a = 1", "size": strings.Repeat("#", maxFileSize+1),
	} {
		project(t, text)
		_, err := Resolve(Flags{})
		if !errors.Is(err, problem.ErrUsage) || !strings.Contains(err.Error(), FileName) || !strings.Contains(err.Error(), "limit") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func readDefaultLake(text string) error {
	file, err := parse(FileName, []byte(text))
	if err != nil {
		return err
	}
	file.path = "/" + FileName
	settings, err := file.profile(file.DefaultLake)
	if err != nil {
		return err
	}
	_, err = file.expand(settings)
	return err
}

func FuzzConfig(f *testing.F) {
	for _, seed := range []string{
		"catalog = 'a'\nthreads = 2", "default_lake = 'p'\n[lakes.p]\ncatalog = \"postgres://u:${PATH}@h/d\"",
		"lakes = {a = {b = [1]}}", "[[lakes]]", "'' = 1",
		"catalog = 1979-05-27", "[lakes.a.b]\nc.d = 1",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		err := readDefaultLake(text)
		if err != nil && (!errors.Is(err, problem.ErrUsage) || !strings.Contains(err.Error(), FileName)) {
			t.Fatalf("%q gives an error that is no usage error or names no file: %v", text, err)
		}
	})
}
