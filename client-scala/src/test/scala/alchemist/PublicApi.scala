package alchemist

import java.nio.file.{Files, Path, Paths}

import scala.reflect.runtime.universe._
import scala.util.Try

import org.objenesis.ObjenesisStd

/** What a program outside the package `alchemist` can name, as the compiler sees it. */
object PublicApi {
  private val mirror = runtimeMirror(getClass.getClassLoader)
  private val folder =
    Paths.get(classOf[AlMatrix].getProtectionDomain.getCodeSource.getLocation.toURI)

  /** Under the names that a program has for them, which differ between Scala 2.12 and 2.13. */
  private val aliases = Map[Symbol, String](
    typeOf[Seq[Any]].dealias.typeSymbol -> "Seq",
    typeOf[IndexedSeq[Any]].dealias.typeSymbol -> "IndexedSeq",
    typeOf[Map[Any, Any]].dealias.typeSymbol -> "Map",
    typeOf[Serializable].dealias.typeSymbol -> "Serializable",
    typeOf[java.io.Serializable].typeSymbol -> "Serializable"
  )

  /** A line for each class, object, parent and member. */
  lazy val lines: Set[String] = {
    val files = Files.walk(folder).toArray.map(file => folder.relativize(file.asInstanceOf[Path]))
    val names = files.map(_.toString).collect {
      case file if file.matches("[^$]*\\.class") => file.stripSuffix(".class").replace('/', '.')
    }
    // The programs have a jar of their own.
    names.filterNot(_.startsWith("alchemist.programs.")).flatMap(topLevel).flatMap(describe).toSet
  }

  /** A lone object has a class file too, but with no constructor. */
  private def topLevel(name: String): Seq[Symbol] = {
    val compiled: Class[_] = load(name)
    val isClass = compiled.isInterface || compiled.getDeclaredConstructors.nonEmpty
    val isObject = Try(load(name + "$")).isSuccess
    (if (isClass) Seq[Symbol](mirror.staticClass(name)) else Nil) ++
      (if (isObject) Seq[Symbol](mirror.staticModule(name)) else Nil)
  }

  private def load(name: String): Class[_] = Class.forName(name, false, getClass.getClassLoader)

  private def isVisible(symbol: Symbol): Boolean = {
    val exists = symbol.info != NoType // Its flags are not read until then.
    exists && !symbol.isPrivate && symbol.privateWithin == NoSymbol && !symbol.isSynthetic
  }

  private def describe(symbol: Symbol): Seq[String] =
    if (!isVisible(symbol)) Nil
    else {
      val owner = (if (symbol.isModule) symbol.asModule.moduleClass else symbol).asClass
      val kind = if (symbol.isModule) "object" else if (owner.isTrait) "trait" else "class"
      val name = s"$kind ${symbol.fullName}"
      val parents = owner.baseClasses.tail.filter(isDirectParent(owner, _)).filter(isVisible)
      val extended =
        parents.map(nameOf).filter(_ != "Object").map(parent => s"$name extends $parent")
      val ours = owner.info.members.toSeq.filter { member =>
        member.owner.fullName.startsWith("alchemist.") && isVisible(member) &&
        (!member.isConstructor || member.owner == owner && kind == "class") &&
        !member.name.decodedName.toString.contains("$")
      }
      val (methods, nested) = ours.partition(_.isMethod)
      Seq(name) ++ extended ++ methods.map(method =>
        s"$name: ${signature(owner, method.asMethod)}"
      ) ++
        nested.flatMap(describe)
    }

  private def isDirectParent(child: ClassSymbol, parent: Symbol): Boolean = {
    val info = child.info match {
      case PolyType(_, inner) => inner
      case plain => plain
    }
    PartialFunction.cond(info) { case ClassInfoType(parents, _, _) =>
      parents.exists(_.dealias.typeSymbol == parent)
    }
  }

  private def signature(owner: ClassSymbol, method: MethodSymbol): String = {
    val parameters = method.paramLists.map { list =>
      val each = list.map { parameter =>
        val number = method.paramLists.flatten.indexOf(parameter) + 1
        val rest =
          if (parameter.asTerm.isParamWithDefault) s" = ${default(owner, method, number)}" else ""
        s"${parameter.name.decodedName}: ${shown(parameter.info)}$rest"
      }
      each.mkString("(", ", ", ")")
    }.mkString
    if (method.isConstructor) s"new$parameters"
    else {
      val prefix =
        if (method.isImplicit) "implicit " else if (method.isProtected) "protected " else ""
      s"$prefix${method.name.decodedName}$parameters: ${shown(method.returnType)}"
    }
  }

  /** Defaults are constants, so an instance that was never constructed can give them. */
  private def default(owner: ClassSymbol, method: MethodSymbol, number: Int): String = {
    val compiled: Class[_] = mirror.runtimeClass(owner)
    val holder: Class[_] = if (method.isConstructor) load(compiled.getName + "$") else compiled
    val name = if (method.isConstructor) "$lessinit$greater" else method.name.encodedName.toString
    val getter = holder.getMethod(Seq(name, "default", number.toString).mkString("$"))
    getter.invoke(new ObjenesisStd().newInstance(holder).asInstanceOf[AnyRef]) match {
      case text: String => "\"" + text + "\""
      case value if value != null && value.getClass.getName.startsWith("alchemist.") => "_"
      case value => String.valueOf(value)
    }
  }

  private def shown(kind: Type): String = kind.dealias match {
    case ExistentialType(_, inner) => shown(inner)
    case ThisType(_) => "this.type"
    case TypeRef(_, symbol, Seq(item)) if symbol == definitions.RepeatedParamClass =>
      s"${shown(item)}*"
    case TypeRef(_, symbol, _) if !symbol.isClass =>
      if (symbol.isParameter) s"${symbol.name}" else "_"
    case TypeRef(_, symbol, Nil) => nameOf(symbol)
    case TypeRef(_, symbol, arguments) =>
      arguments.map(shown).mkString(s"${nameOf(symbol)}[", ", ", "]")
    case other => other.toString
  }

  private def nameOf(symbol: Symbol): String =
    aliases.getOrElse(
      symbol,
      symbol.fullName.replaceFirst("^(scala|java\\.lang(?!.Boolean)|org\\.apache)\\.", "")
    )
}
