import { useEffect, useState } from "react";

/** State that a reload keeps. */
export function useSaved<T>(key: string, first: T): [T, (value: T) => void] {
  const [value, setValue] = useState<T>(
    () => JSON.parse(localStorage.getItem(key) ?? "null") ?? first,
  );
  useEffect(() => localStorage.setItem(key, JSON.stringify(value ?? null)), [key, value]);
  return [value, setValue];
}
