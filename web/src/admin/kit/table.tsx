import type { ComponentChildren } from "preact";
import { Button } from "../../shared/controls.js";
import type { Page, Paged } from "../api.js";
import { Await } from "./page.js";

interface TableProps<Row> {
  label: string;
  keyOf: (row: Row) => string | number;
  /** Each column's cell, by its heading. The first names the row. */
  columns: Record<string, (row: Row) => ComponentChildren>;
  actions?: (row: Row) => ComponentChildren;
  /** Shown in place of a table with no rows. */
  empty?: ComponentChildren;
}

/** At a phone's width each row becomes a block of labelled lines. */
export function Table<Row>({ label, rows, keyOf, columns, actions, empty }: TableProps<Row> & { rows: Row[] }) {
  if (!rows.length) return <>{empty}</>;
  return (
    <table class="table" aria-label={label}>
      <thead>
        <tr>
          {Object.keys(columns).map((heading) => (
            <th key={heading} scope="col">
              {heading}
            </th>
          ))}
          {actions && (
            <th scope="col">
              <span class="unseen">Actions</span>
            </th>
          )}
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <tr key={keyOf(row)}>
            {Object.entries(columns).map(([heading, cell], column) => {
              const Cell = column ? "td" : "th";
              return (
                <Cell key={heading} scope={column ? undefined : "row"} data-label={heading}>
                  <div>{cell(row)}</div>
                </Cell>
              );
            })}
            {actions && (
              <td class="row-actions">
                <div class="actions">{actions(row)}</div>
              </td>
            )}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

export function PagedTable<T extends Page, Row>({
  of,
  rows,
  ...table
}: TableProps<Row> & { of: Paged<T>; rows: (page: T) => Row[] }) {
  return (
    <>
      <Await of={of}>{(page) => <Table rows={rows(page)} {...table} />}</Await>
      {(of.previous || of.next) && (
        <div class="dialog-actions">
          <Button disabled={!of.previous} onClick={of.previous}>
            Previous
          </Button>
          <Button disabled={!of.next} onClick={of.next}>
            Next
          </Button>
        </div>
      )}
    </>
  );
}
