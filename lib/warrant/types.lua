---@meta _

---The tables that scripts and configs return. These are types only, with nothing to require.

---A script that returns this is an experiment.
---@class warrant.Experiment
---@field about? string One line for `--help`.
---@field flags? table<string, warrant.Flag|string|number|boolean> A bare value is the default.
---@field items any[]|fun(flags: table): any[]|function A list or an iterator. It is read before any row starts.
---@field row fun(item: any, flags: table): table An error fails only this item.
---@field metrics? table<string, warrant.Metric|fun(rows: any[]): number?> Failed rows are left out.
---@field count_failed? boolean Metrics get the failed rows too.
---@field lead? string[] The metrics to show first.
---@field identify? fun(item: any): table Fields that the item's row has even if it fails.
---@field group? string The row field whose groups are resampled for intervals.
---@field show? fun(row: any, flags: table): string? Text to print for each row, in input order.
---@field concurrency? integer Items under way at a time. Default 64.
---@field stage? string The folder under `artifacts/`. By default `GROUP-NAME`, or the file's stem.

---A script that returns this is a plain command.
---@class warrant.Command
---@field about? string
---@field flags? table<string, warrant.Flag|string|number|boolean>
---@field main fun(flags: table): any What it returns is printed, and with `--json` is the summary.
---@field stage? string

---The key `top_k` is typed `--top-k`. A boolean also gets `--no-NAME`, and a list takes `a,b` or repeats.
---@class warrant.Flag
---@field default? string|number|boolean|string[]
---@field help? string
---@field type? "string"|"number"|"integer"|"boolean"|"list" By default that of the default, else string.
---@field choices? string[]
---@field min? number
---@field max? number
---@field required? boolean
---@field position? integer Its place, from 1, if it is given without a name.

---What `warrant.lua` returns. The command line wins over it.
---@class warrant.Config
---@field seed? integer
---@field threads? integer
---@field device? string
---@field precision? "f32"|"int8"|"f16"
---@field flags? table<string, any> Defaults for every command that has a flag of that name.
---@field commands? table<string, table<string, any>> Defaults by command: "GROUP NAME", or a file's stem.
---@field read_caches? string[] Further cache files, which are read and never written.
---@field max_cost? number As `--max-cost`.
---@field max_tokens_total? integer As `--max-tokens-total`.
---@field prices? table<string, warrant.Price> By spec, with or without its base URL.
---@field llm? { concurrency?: integer, timeout?: number, retries?: integer } Defaults of `llm.open`.
