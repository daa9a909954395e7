package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

// TestEachStatementDoesOneThing holds the rules of style that no linter has.
func TestEachStatementDoesOneThing(t *testing.T) {
	files := token.NewFileSet()
	err := filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") {
			return err
		}
		file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			if fault := styleFault(node); fault != "" {
				t.Errorf("%s: %s", files.Position(node.Pos()), fault)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestStyleFaultsAreFound(t *testing.T) {
	for statement, faulty := range map[string]bool{
		"if err := f(); err != nil {}": false,
		"if err = f(); err != nil {}":  true,
		"if n++; n > 1 {}":             true,
		"switch f(); {}":               true,
		"a, b := f()":                  false,
		"a, b = b, a":                  false,
		"a, b = 1, 2":                  true,
	} {
		expression, err := parser.ParseExpr("func() { " + statement + " }")
		if err != nil {
			t.Fatal(err)
		}
		if fault := styleFault(expression.(*ast.FuncLit).Body.List[0]); (fault != "") != faulty {
			t.Errorf("%s gives %q", statement, fault)
		}
	}
}

func styleFault(node ast.Node) string {
	switch node := node.(type) {
	case *ast.IfStmt:
		return headerFault(node.Init)
	case *ast.SwitchStmt:
		return headerFault(node.Init)
	case *ast.AssignStmt:
		if len(node.Rhs) > 1 && !isSwap(node) {
			return "give each assignment a line of its own"
		}
	}
	return ""
}

// headerFault allows only a declaration before the condition of an if or a switch.
func headerFault(header ast.Stmt) string {
	assignment, isAssignment := header.(*ast.AssignStmt)
	if header == nil || isAssignment && assignment.Tok == token.DEFINE {
		return ""
	}
	return "move the statement out of the header, where it is easy to miss"
}

func isSwap(assignment *ast.AssignStmt) bool {
	same := func(left, right int) bool {
		return types.ExprString(assignment.Lhs[left]) == types.ExprString(assignment.Rhs[right])
	}
	return len(assignment.Rhs) == 2 && same(0, 1) && same(1, 0)
}
