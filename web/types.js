// The shapes of the server's answers. Times are milliseconds.

/**
 * @typedef {{fn: number, name: string, lib: number, module: string, file: string, category: number, label: boolean}} Func
 * @typedef {Func & {self: number, total: number}} Weighed
 * @typedef {Weighed & {node: number, inlined: boolean, leaf: boolean}} TreeNode
 * @typedef {{id: number, tid: number, name: string, start: number, end: number, cpu: number, blocked: number, runnable: number, markers: number}} Thread
 * @typedef {{pid: number, name: string, start: number, end: number, threads: Thread[], counters: {id: number, name: string}[]}} Process
 * @typedef {{start: number, end: number, category: number, name: string}} Span
 * @typedef {Span & {text: string, thread: number, instant: boolean}} Marker
 * @typedef {{cpu: {category: number, load: number[]}[], blocked: number[], runnable: number[], markers: Span[]}} Activity
 * @typedef {{min: (number|null)[], max: (number|null)[]}} Levels
 * @typedef {{fn: number, parent: number, depth: number, start: number, total: number, self: number, category: number, before?: number}} FlameBox
 * @typedef {{text: string, line: number, self: number, total: number, address?: string|number}} CodeLine
 */

/**
 * @typedef {object} Profile
 * @property {string} product
 * @property {string} command
 * @property {number} duration
 * @property {number} interval
 * @property {string} unit
 * @property {string} sampler
 * @property {number} samples
 * @property {{name: string, color: string}[]} categories
 * @property {{name: string}[]} libs
 * @property {Process[]} processes
 * @property {number} busiest
 * @property {{walks: number, problems: {title: string, detail: string, advice: string}[]}} quality
 * @property {string} firefoxURL
 * @property {string} baseline
 */

/**
 * @typedef {object} Answers
 * @property {Profile} profile
 * @property {{rows: Activity[]}} timeline
 * @property {Levels} counter
 * @property {{total: number, count: number, nodes: TreeNode[]}} tree
 * @property {{total: number, levels: {count: number, nodes: TreeNode[], chosen: number}[]}} path
 * @property {{total: number, functions: Record<number, Func>, boxes: FlameBox[]}} flame
 * @property {{thread: number, functions: Record<number, Func>, boxes: {fn: number, depth: number, start: number, end: number, category: number}[]}} chart
 * @property {{total: number, count: number, functions: Weighed[]}} functions
 * @property {{function: Weighed, callers: (Func & {total: number})[], callees: (Func & {total: number})[]}} neighbours
 * @property {{count: number, markers: Marker[]}} markers
 * @property {{file: string, problem: string, lines: CodeLine[]}} source
 * @property {{problem: string, instructions: CodeLine[]}} assembly
 * @property {{functions: Func[]}} names
 */

/**
 * A View draws the state. `load` resolves to a summary of what it shows, or to "" if that is nothing.
 * @typedef {{element: HTMLElement, load: (signal: AbortSignal) => Promise<string>, focus: () => void}} View
 */

export {};
