package usersql

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/sqltext"
)

var maintenanceFunctions = slices.Sorted(maps.Keys(catalog.MaintenanceFunctions))

// checkMaintenance refuses a script that shows any of the extension's maintenance.
func checkMaintenance(statements []sqltext.Statement) error {
	for _, s := range statements {
		function := maintenanceIn(s)
		if function != "" {
			return refuseMaintenance(function)
		}
	}
	return nil
}

func maintenanceIn(s sqltext.Statement) string {
	if s.Inner().At(0).Is("CHECKPOINT", "FORCE") {
		return "checkpoint"
	}
	function := s.Calls(maintenanceFunctions...)
	if function != "" {
		return function
	}
	if s.Calls("query", "json_execute_serialized_sql") == "" {
		return ""
	}
	return sqltext.Parse(strings.Join(s.Strings(), "")).Calls(maintenanceFunctions...)
}

func refuseMaintenance(function string) error {
	command := cmp.Or(catalog.MaintenanceFunctions[function], catalog.MaintenanceFunctions["checkpoint"])
	return problem.Usage("%s is the extension's own maintenance, which ignores tags and holds and can lose rows", function).
		Hint("use %s", command)
}

// hiddenParameter shows in the error of a call that [hideMaintenance] has stopped.
const hiddenParameter = "lakectl_refuses_"

// hideMaintenance stops the calls that no script shows: those in the lake's views and macros, and in computed SQL.
// A temporary macro comes first in every search for its name, and no call fits these.
func hideMaintenance(ctx context.Context, conn *engine.Conn) error {
	var statements []string
	for _, function := range maintenanceFunctions {
		parameters := hiddenParameter + function + ", a, b, c, d"
		statements = append(statements, "CREATE TEMP MACRO "+engine.Ident(function)+"("+parameters+") AS TABLE SELECT 1")
	}
	return conn.Exec(ctx, strings.Join(statements, "; "))
}

// checkOperators stops the hidden calls that get past [hideMaintenance] by naming the system catalog.
func checkOperators(operators []string) error {
	for _, operator := range operators {
		if catalog.IsMaintenanceOperator(operator) {
			return refuseMaintenance(engine.FoldName(operator))
		}
	}
	return nil
}

// hiddenCall returns the function that [hideMaintenance] has kept a failed statement from, or "".
func hiddenCall(err error) string {
	for _, function := range maintenanceFunctions {
		if engine.Says(err, hiddenParameter+function) {
			return function
		}
	}
	return ""
}
