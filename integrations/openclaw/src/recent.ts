const MOST_ENTRIES = 1000;

/** A map that forgets what was set longest ago, since the host does not always say when a run or a call has ended. */
export class Recent<Value> extends Map<string, Value> {
  override set(key: string, value: Value): this {
    this.delete(key);
    const oldest = this.keys().next();
    if (this.size >= MOST_ENTRIES && !oldest.done) this.delete(oldest.value);
    return super.set(key, value);
  }
}
