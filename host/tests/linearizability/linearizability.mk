# The checker of histories, around Porcupine.

CHECKER := host/tests/linearizability

.PHONY: lint-go format-go

$(BUILD)/linearizable: $(addprefix $(CHECKER)/,main.go go.mod go.sum) $(HAVE_GO)
	@cd $(CHECKER) && go build -o $@

test test-variants: $(BUILD)/linearizable
lint: lint-go
format: format-go

lint-go: $(HAVE_GO)
	@echo gofmt, go vet
	@! $(GOFMT) -d $(CHECKER) | grep .
	@cd $(CHECKER) && go vet

format-go: $(HAVE_GO)
	@$(GOFMT) -w $(CHECKER)
