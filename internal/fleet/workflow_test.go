package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/activity"
	sdkworker "go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

func TestMain(m *testing.M) { laketest.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// scattered are tasks in 1,000 tables, whose files lie far apart.
func scattered(count, files int) []maintenance.Task {
	tasks := make([]maintenance.Task, count)
	for i := range tasks {
		table := int64(1 + i*1000/count)
		tasks[i] = maintenance.Task{Version: maintenance.TaskVersion, TableID: table, Table: fmt.Sprint("main.t", table)}
		for n := range files {
			tasks[i].Files = append(tasks[i].Files, int64(1e9+i+n*count))
		}
	}
	return tasks
}

func TestABatchFitsInAPayload(t *testing.T) {
	for _, tasks := range [][]maintenance.Task{scattered(50_000, 2), scattered(40, 25_000)} {
		b := pack(tasks)
		payload, err := json.Marshal(b)
		must(t, err)
		if len(b.Tasks) == 0 || b.Whole || len(payload) > 512<<10 {
			t.Errorf("%d of %d tasks take %d bytes", len(b.Tasks), len(tasks), len(payload))
		}
		last := len(b.Tasks) - 1
		if task, err := b.Tasks[last].unpack(b.Origin, false, false); err != nil || !slices.Equal(task.Files, tasks[last].Files) {
			t.Errorf("a task came back with other files: %v", err)
		}
	}
}

func TestAFaultKeepsItsKindAndNoSecret(t *testing.T) {
	sent := problem.New("postgres://etl:hunter2@db/lake is locked").Hint("try password=hunter2").Kind(problem.ErrBusy)
	got := outcomeOf(outcome{Fault: faultOf(sent)}.failure()).Fault.err()
	text := got.Error() + problem.HintOf(got)
	if !errors.Is(got, problem.ErrBusy) || strings.Contains(text, "hunter2") || !strings.Contains(text, "is locked") {
		t.Errorf("it arrived as %s", text)
	}
}

func TestARequestOfANewerReleaseIsRefused(t *testing.T) {
	if err := json.Unmarshal([]byte(`{"Options": {"KeepForEver": true}}`), new(Request)); err == nil {
		t.Error("an unknown option was ignored")
	}
}

func TestSoakALargePlanStaysWithinTemporalsLimits(t *testing.T) {
	laketest.Soak(t)
	t.Run("many files", func(t *testing.T) { checkpointOfLedger(t, scattered(1500, 200), 32) })
	t.Run("many tasks", func(t *testing.T) { checkpointOfLedger(t, scattered(12_000, 3), 128) })
}

// checkpointOfLedger has a real server run the real workflow, on tasks that take several batches and histories.
// The activities only keep a ledger, since a lake would take much longer.
func checkpointOfLedger(t *testing.T, tasks []maintenance.Task, parallel int) {
	count := int64(len(tasks))
	var mu sync.Mutex
	done := map[int64]bool{}
	lists := 0
	list := func(context.Context, listOrder) (listing, error) {
		mu.Lock()
		defer mu.Unlock()
		lists++
		open := slices.DeleteFunc(slices.Clone(tasks), func(task maintenance.Task) bool { return done[task.Files[0]] })
		return listing{Batch: pack(open), Report: &maintenance.Report{Compact: &maintenance.TablesReport{}}}, nil
	}
	do := func(_ context.Context, order taskOrder) (outcome, error) {
		task, err := order.Task.unpack(order.Origin, false, false)
		mu.Lock()
		defer mu.Unlock()
		done[task.Files[0]] = true
		work := maintenance.Work{FilesWritten: 1, Snapshots: 1}
		table := maintenance.TableReport{Table: fmt.Sprint("main.t", task.TableID), Status: maintenance.Done, Work: work}
		compact := &maintenance.TablesReport{Work: work, Tables: []maintenance.TableReport{table}}
		return outcome{Report: &maintenance.Report{Compact: compact, Tasks: &maintenance.TaskCounts{Done: 1}}}, err
	}
	finish := func(_ context.Context, _ Request, earlier maintenance.Report) (outcome, error) {
		return outcome{Report: &earlier}, nil
	}

	server, err := FindServer(laketest.Temporal(t).Address, "", func(warning string) { t.Log(warning) })
	must(t, err)
	client, err := server.dial(t.Context())
	must(t, err)
	defer client.Close()
	request := Request{Parallel: parallel, WorkerTimeout: time.Minute}
	request.Options.Skip = []maintenance.Step{maintenance.Flush, maintenance.Expire}
	polling := sdkworker.New(client, queueOf(request.Origin), sdkworker.Options{MaxConcurrentActivityTaskPollers: 8})
	polling.RegisterWorkflowWithOptions(runCheckpoint, workflow.RegisterOptions{Name: checkpointWorkflow})
	for name, function := range map[string]any{listActivity: list, taskActivity: do, finishActivity: finish} {
		polling.RegisterActivityWithOptions(function, activity.RegisterOptions{Name: name})
	}
	must(t, polling.Start())
	defer polling.Stop()

	report, err := Checkpoint(t.Context(), server, request, func(string) {})
	must(t, err)
	if len(done) != len(tasks) || report.Tasks.Done != count || report.Compact.FilesWritten != count || lists < 3 {
		t.Errorf("%d tasks were done from %d lists, and the report has %+v and %+v", len(done), lists, report.Tasks, report.Compact.Work)
	}
	runs, err := client.ListWorkflow(t.Context(), &workflowservice.ListWorkflowExecutionsRequest{})
	must(t, err)
	for _, run := range runs.GetExecutions() {
		t.Logf("a history of %d events and %d bytes", run.GetHistoryLength(), run.GetHistorySizeBytes())
	}
	if len(runs.GetExecutions()) < 2 {
		t.Errorf("there were %d histories", len(runs.GetExecutions()))
	}
}
