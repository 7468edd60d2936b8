/** The columns of a job, which the server lists. */
declare module 'tickline:columns' {
  export interface Column {
    name: string;
    /** A list holds the words to choose from. */
    kind: 'json' | 'script' | 'list' | 'duration' | 'number' | 'flag' | 'time' | 'millis' | 'text' | string[];
    help: string;
    /** What holds when the column is empty. */
    usual: string | null;
    /** It bears on when the job fires. */
    timing: boolean;
  }
  export const COLUMNS: Column[];
}
