// A tab's named inputs, set up from the server's account of its form's `fields`.
export class Controls {
  constructor(section, fields, onChange) {
    this.inputs = Object.fromEntries([...section.querySelectorAll("[name]")].map((input) => [input.name, input]));
    for (const [name, input] of Object.entries(this.inputs)) {
      const field = fields[name];
      if (field.enum && !input.options.length) input.append(...field.enum.map((value) => new Option(value)));
      if ("minimum" in field) Object.assign(input, { min: field.minimum, max: field.maximum ?? field.minimum });
      this.set(name, field.default);
      input.addEventListener("input", () => this.#label(input));
      // Only once a slider is let go or a number is finished.
      input.addEventListener("change", () => {
        if (input.type === "number") input.value = Math.min(Math.max(Math.round(input.value), input.min), input.max);
        onChange();
      });
    }
    section.querySelector("form").addEventListener("submit", (event) => event.preventDefault());
  }

  set(name, value) {
    const input = this.inputs[name];
    input[input.type === "checkbox" ? "checked" : "value"] = value;
    this.#label(input);
  }

  values() {
    const read = (input) => {
      if (input.type === "checkbox") return input.checked;
      return input.options ? input.value : Number(input.value);
    };
    return Object.fromEntries(Object.entries(this.inputs).map(([name, input]) => [name, read(input)]));
  }

  #label(input) {
    if (input.type === "range") input.nextElementSibling.value = input.describe?.(Number(input.value)) ?? input.value;
  }
}
